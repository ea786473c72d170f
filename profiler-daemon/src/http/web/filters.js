// The filters. They live in the URL's query, and the form only shows and changes that.

import { jobAndStep, shortened, tidy } from "./names.js";
import { find, write } from "./page.js";
import { arrange, make } from "./shared/dom.js";

/** @import { Subject } from "./recording.js" */
/** @import { Filters } from "./summary.js" */

const KEYS = /** @type {const} */ (["job", "container", "mount", "calls"]);

/** @returns {Filters} */
export function current() {
  const query = new URLSearchParams(location.search);
  const [job, container, mount, calls] = KEYS.map((key) => query.get(key) ?? "");
  return { job: job.trim(), container, mount: tidy(mount), calls: calls.trim() };
}

export function any() {
  return Object.values(current()).some(Boolean);
}

/**
 * The query string of the current filters with one changed.
 * @param {keyof Filters} key
 * @param {string} value
 */
export function changed(key, value) {
  return `?${new URLSearchParams(Object.entries({ ...current(), [key]: value }).filter(([, it]) => it))}`;
}

/** @param {() => void} render Called after each change. */
export function listen(render) {
  /** @param {string} url */
  const go = (url) => {
    history.pushState(null, "", url.replace(/^\?$/, location.pathname));
    render();
  };
  for (const key of KEYS) menu(key).addEventListener("change", () => go(changed(key, menu(key).value)));
  // To follow the link would load the page again, and lose what it has recorded.
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[data-filters]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.getAttribute("href") ?? "?");
  });
  addEventListener("popstate", render);
}

/**
 * @param {Subject[]} subjects Whose names to offer.
 * @param {string[]} classes
 */
export function show(subjects, classes) {
  const chosen = current();
  const offered = {
    job: subjects.flatMap((it) => [it.job_id, jobAndStep(it)]),
    container: subjects.map((it) => it.container),
    mount: subjects.map((it) => tidy(it.mount)),
    calls: classes,
  };
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  for (const key of KEYS) {
    const values = [...new Set(["", chosen[key], ...offered[key]])].sort(order);
    const [known, labels] = [new Map([...menu(key).options].map((it) => [it.value, it])), shortened(values)];
    arrange(menu(key), values.map((value, at) => {
      const option = known.get(value) ?? Object.assign(make("option", ""), { value });
      write(option, labels[at] || "all");
      return option;
    }));
    if (menu(key).value !== chosen[key]) menu(key).value = chosen[key];
  }
  find("#clear").hidden = !any();
}

/** @param {keyof Filters} key */
function menu(key) {
  return /** @type {HTMLSelectElement} */ (find(`#${key}`));
}

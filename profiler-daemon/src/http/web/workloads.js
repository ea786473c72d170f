// The table of workloads on mounts. A row is made once and then only changed, so that it can keep the keyboard's focus.

import { quantile } from "./buckets.js";
import { changed } from "./filters.js";
import { jobAndStep, percent, visible } from "./names.js";
import { write } from "./page.js";
import { make } from "./shared/dom.js";
import { show } from "./shared/format.js";
import { Table } from "./shared/table.js";

/** @import { Subject } from "./recording.js" */
/** @import { Filters, Summary, Totals } from "./summary.js" */

/** @type {(value: number | null | undefined, unit: import("./shared/format.js").Unit) => string} */
const orDash = (value, unit) => (value ? show(value, unit) : "-");

/** @type {((totals: Totals) => string)[]} In the order of the headings. */
const FIGURES = [
  (it) => orDash(it.bytes.read, "bytes"),
  (it) => orDash(it.bytes.write, "bytes"),
  (it) => orDash(it.allCalls(), "count"),
  (it) => orDash(it.calls.metadata, "count"),
  (it) => orDash(it.seconds, "seconds"),
  (it) => orDash(quantile(it.timed, 0.99), "seconds"),
  (it) => {
    const share = it.cacheShare();
    return share === null ? "-" : percent(share);
  },
  ({ stuck, leftStuck, lockWait }) => {
    if (stuck > 0) return show(stuck, "seconds");
    if (leftStuck > 0) return `was ${show(leftStuck, "seconds")}`;
    return lockWait > 0 ? `lock, ${show(lockWait, "seconds")}` : "-";
  },
];

export class Workloads {
  /** @type {Map<string, Line>} */
  #lines = new Map();
  #table;

  /** @param {HTMLTableElement} table */
  constructor(table) {
    this.#table = new Table(table, { changes: true });
  }

  /** @param {Summary} summary */
  show(summary) {
    this.#lines = new Map(summary.ranked().map(({ subject, totals, hasEnded }) => {
      const line = this.#lines.get(subject.key) ?? new Line(subject);
      line.show(totals, hasEnded);
      return [subject.key, line];
    }));
    this.#table.update([...this.#lines.values()].map((it) => it.element));
  }
}

class Line {
  /** @type {[HTMLAnchorElement, keyof Filters, string][]} */
  #links = [];
  /** @type {string | undefined} The query that the links add to. */
  #query;
  #state = make("small", "state");
  #figures = FIGURES.map(() => make("td", ""));

  /** @param {Subject} subject */
  constructor(subject) {
    const { job_id: job, container, unit, cgroup, user, mount } = subject;
    const names = [
      ...(job ? [this.#link(`job ${jobAndStep(subject)}`, "job", job), " "] : []),
      ...(container ? [this.#link(container, "container", container), " "] : []),
      ...(job || container ? [] : [make("bdi", "", visible(unit || cgroup)), " "]),
    ];
    // A phone has no room for a second column of names, so there the mount is below the workload.
    const below = make("div", "below", this.#link(mount, "mount", mount));
    const cells = [
      make("td", "name", make("span", "who", ...names), this.#state, " ", below),
      make("td", "name aside", visible(user)),
      make("td", "name aside mount", this.#link(mount, "mount", mount)),
    ];
    this.element = make("tr", "", ...cells, ...this.#figures);
  }

  /**
   * @param {Totals} totals
   * @param {boolean} hasEnded
   */
  show(totals, hasEnded) {
    this.element.className = totals.stuck > 0 ? "bad" : totals.leftStuck > 0 ? "unsure" : hasEnded ? "ended" : "";
    write(this.#state, hasEnded ? "ended" : "");
    FIGURES.forEach((text, at) => write(this.#figures[at], text(totals)));
    if (this.#query === location.search) return;
    this.#query = location.search;
    for (const [link, key, value] of this.#links) link.href = changed(key, value);
  }

  /**
   * @param {string} text
   * @param {keyof Filters} key
   * @param {string} value
   */
  #link(text, key, value) {
    const link = make("a", "", make("bdi", "", visible(text)));
    link.dataset.filters = "";
    this.#links.push([link, key, value]);
    return link;
  }
}

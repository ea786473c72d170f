// Polls the daemon, and decides what the page shows.

import * as api from "./api.js";
import { showSizes, showSources } from "./bars.js";
import { find } from "./dom.js";
import * as filters from "./filters.js";
import * as format from "./format.js";
import { Heatmap } from "./heatmap.js";
import { RateChart } from "./rates.js";
import { Recording } from "./recording.js";
import { Summary } from "./summary.js";
import { showWorkloads } from "./table.js";

const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;
/** A pause is this many times as long as the work before it, so a full node is asked less often. */
const PAUSE_FACTOR = 5;
const VIEWS = /** @type {const} */ (["login", "measuring", "quiet", "unmatched", "charts"]);

const byContainer = new RateChart(find("#by-container"), "container");
const byJob = new RateChart(find("#by-job"), "job");
const heatmap = new Heatmap(find("#latency"));
let recording = new Recording();

/** @param {typeof VIEWS[number]} view */
function reveal(view) {
  for (const it of VIEWS) find(`#${it}`).hidden = it !== view;
  find("#filters").hidden = view === "login";
}

/**
 * Shows an element with this text, or hides it if there is none.
 * @param {string} selector
 * @param {string} text
 */
function say(selector, text) {
  const place = find(selector);
  place.hidden = !text;
  // A screen reader repeats an alert each time that it is set.
  if (place.textContent !== text) place.textContent = text;
}

function render() {
  const { frames, subjects, last } = recording;
  if (!last) return;
  const summary = new Summary(recording, filters.current());
  const rows = [...summary.rows.values()];
  filters.show([...subjects.values(), ...rows.map(({ subject }) => subject)], Object.values(last.classes));
  say("#period", frames.length > 0 ? `${format.clock(frames[0].start)} to ${format.clock(last.time)}` : "");

  const stuck = new Set(rows.filter(({ totals }) => totals.stuck > 0).map(({ subject }) => subject.mount));
  const [mounts, age] = [format.visible([...stuck].join(", ")), format.duration(summary.all.stuck)];
  say("#stuck", stuck.size > 0 ? `Calls have been stuck for up to ${age} on ${mounts}` : "");

  if (rows.length === 0) return reveal(frames.length === 0 ? "measuring" : filters.any() ? "unmatched" : "quiet");
  reveal("charts");
  byContainer.show(summary, summary.byContainer);
  byJob.show(summary, summary.byJob);
  heatmap.show(summary);
  showSizes(find("#sizes"), summary.all);
  showSources(find("#cache"), summary.all);
  showWorkloads(find("#workloads"), summary);
}

/** Resolves once the user has given a token. Till then the daemon gets no request to refuse and log. */
async function logIn() {
  const [form, input] = [find("#login"), /** @type {HTMLInputElement} */ (find("#token"))];
  recording = new Recording();
  for (const selector of ["#period", "#stuck", "#trouble"]) say(selector, "");
  find("#refused").hidden = !api.hasToken();
  api.setToken(null);
  reveal("login");
  input.focus();
  await new Promise((resolve) => form.addEventListener("submit", resolve, { once: true }));
  api.setToken(input.value.trim());
  input.value = "";
  reveal("measuring");
}

async function poll() {
  let arrived = performance.now();
  for (;;) {
    const began = performance.now();
    try {
      const reading = await api.read();
      if (recording.add(reading)) {
        arrived = performance.now();
        render();
      }
      const overdue = (performance.now() - arrived) / 1000 > 2 * reading.interval + 5;
      say("#trouble", overdue ? "The daemon has stopped taking samples. See its log." : "");
    } catch (error) {
      if (error instanceof api.Unauthorized) {
        await logIn();
        continue;
      }
      console.error(error);
      say("#trouble", `Not up to date: ${error instanceof Error ? error.message : error}. Trying again…`);
    }
    const pause = Math.min(Math.max(PAUSE_FACTOR * (performance.now() - began), SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

document.title = `iolens on ${location.hostname}`;
find("#login").addEventListener("submit", (event) => event.preventDefault());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
filters.listen(render);
await poll();

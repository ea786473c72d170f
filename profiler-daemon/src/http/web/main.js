// Polls the daemon, and decides what the page shows.

import * as api from "./api.js";
import { showSizes, showSources } from "./bars.js";
import * as filters from "./filters.js";
import { Heatmap } from "./heatmap.js";
import { showNotices, showTrouble } from "./notices.js";
import { find, say } from "./page.js";
import { RateCharts } from "./rates.js";
import { Recording } from "./recording.js";
import { controls } from "./shared/frame.js";
import { View } from "./shared/view.js";
import { Summary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { Workloads } from "./workloads.js";

const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;
/** A pause is this many times as long as the work before it, so a full node is asked less often. */
const PAUSE_FACTOR = 5;
/** An answer or a sample may take this much longer than it should before the page says so. */
const GRACE_MS = 2000;
const VIEWS = /** @type {const} */ (["login", "measuring", "quiet", "unmatched", "charts"]);

const view = new View({ length: 1, phases: [], epoch: 0 });
const plots = find("#plots");
plots.before(controls(view));
const [byJob, byContainer] = [new RateCharts(plots, "job_id", view), new RateCharts(plots, "container", view)];
const heatmap = new Heatmap(plots, view);
const workloads = new Workloads(/** @type {HTMLTableElement} */ (find("#workloads table")));
let recording = new Recording();

/** @param {typeof VIEWS[number]} view */
function reveal(view) {
  for (const it of VIEWS) find(`#${it}`).hidden = it !== view;
  find("#filters").hidden = view === "login";
}

function render() {
  const { frames, subjects, last } = recording;
  if (!last) return;
  const summary = new Summary(recording, filters.current());
  const shown = [...summary.rows.values()].map(({ subject }) => subject);
  filters.show([...subjects.values(), ...shown], Object.values(last.classes));
  showNotices(recording, summary);

  if (shown.length === 0) return reveal(frames.length === 0 ? "measuring" : filters.any() ? "unmatched" : "quiet");
  reveal("charts");
  const [timeline, hasContainers] = [new Timeline(frames), shown.some((it) => it.container)];
  byJob.take(summary, timeline, !hasContainers || shown.some((it) => it.job_id));
  byContainer.take(summary, timeline, hasContainers);
  heatmap.take(summary, timeline);
  view.advance(timeline.axis);
  workloads.show(summary);
  showSizes(find("#sizes"), summary.all);
  showSources(find("#cache"), summary.all);
}

/** Resolves once the user has given a token. Till then the daemon gets no request to refuse and log. */
async function logIn() {
  const [form, input] = [find("#login"), /** @type {HTMLInputElement} */ (find("#token"))];
  recording = new Recording();
  for (const selector of ["#stuck", "#restart", "#trouble"]) say(selector, "");
  find("#refused").hidden = !api.hasToken();
  api.setToken(null);
  reveal("login");
  input.focus();
  await new Promise((resolve) => form.addEventListener("submit", resolve, { once: true }));
  api.setToken(input.value.trim());
  input.value = "";
  reveal("measuring");
}

/** Resolves to whether there is a new sample. */
async function read() {
  if (recording.last) return recording.add(await api.series());
  recording.begin(await api.recent());
  return true;
}

async function poll() {
  let [arrived, took, tookLast] = [performance.now(), 0, 0];
  for (;;) {
    const [began, isFirst] = [performance.now(), !recording.last];
    // A frozen daemon refuses no connection, so a request fails only when its long patience ends.
    const silence = isFirst ? undefined : setTimeout(() => showTrouble(recording.last?.time, "the daemon does not answer"), GRACE_MS + 2 * took);
    try {
      const isNew = await read().finally(() => clearTimeout(silence));
      if (isNew) {
        arrived = performance.now();
        render();
      }
      // One slow answer, as after a freeze, says nothing of the next.
      const tookNow = isFirst ? 0 : performance.now() - began;
      [took, tookLast] = [Math.min(tookNow, tookLast), tookNow];
      const isOverdue = !isNew && began - arrived > 2000 * (recording.last?.interval ?? 0) + GRACE_MS;
      showTrouble(recording.last?.time, isOverdue ? "the daemon has stopped taking samples, and its log may say why" : "");
    } catch (error) {
      if (error instanceof api.Unauthorized) {
        await logIn();
        continue;
      }
      console.error(error);
      showTrouble(recording.last?.time, error instanceof Error ? error.message : String(error));
    }
    await new Promise((resolve) => setTimeout(resolve, Math.min(Math.max(PAUSE_FACTOR * took, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)));
  }
}

document.title = `iolens on ${location.hostname}`;
find("#login").addEventListener("submit", (event) => event.preventDefault());
find("#restart button").addEventListener("click", () => {
  recording.dismiss();
  render();
});
filters.listen(render);
await poll();

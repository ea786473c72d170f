// Brings a document's page to life: its tables, its charts, and the links to both.

import { lineChart } from "./chart.js";
import { make } from "./dom.js";
import { controls } from "./frame.js";
import { laneChart } from "./lanes.js";
import { STEERING_HELP } from "./steering.js";
import { Table } from "./table.js";
import { View } from "./view.js";

/**
 * What a section has in `data-charts`. The first also has the axis, which all share.
 * @typedef {{axis?: import("./view.js").Axis, charts?: import("./chart.js").Chart[], lanes?: import("./lanes.js").Lanes}} Charts
 */

const tables = [...document.querySelectorAll("table")].map((table) => new Table(table));
/** @type {View | undefined} */
let sharedView;

for (const box of document.querySelectorAll("[data-charts]")) {
  /** @type {Charts} */
  const { axis, charts = [], lanes } = JSON.parse(box.getAttribute("data-charts") ?? "");
  const view = (sharedView ??= axis && new View(axis));
  if (!view) continue;
  box.append(controls(view), ...charts.map((chart) => lineChart(chart, view)), ...(lanes ? [laneChart(lanes, view)] : []));
  if (axis) box.after(make("p", "note help", STEERING_HELP));
}

/**
 * Unfolds what a link leads to.
 * @param {string} hash
 */
function uncover(hash) {
  const id = hash.slice(1);
  for (const table of tables) table.reveal(id);
  const target = document.getElementById(id);
  target?.closest("section")?.querySelector("details")?.setAttribute("open", "");
  return target;
}

// Before the browser follows the link, so that it finds the row.
document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element ? target.closest("a") : null;
  if (!link) return;
  uncover(link.hash);
  const [from, to] = link.dataset.stretch?.split(" ").map(Number) ?? [];
  if (to !== undefined) sharedView?.visit(from, to);
});
addEventListener("hashchange", () => uncover(location.hash)?.scrollIntoView());
uncover(location.hash)?.scrollIntoView();

addEventListener("beforeprint", () => document.querySelector("details.more")?.setAttribute("open", ""));

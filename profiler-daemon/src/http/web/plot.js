// What the charts over time share: their size, colours, time axis and cursor.

import { clock } from "./format.js";
import { KEPT_SECONDS } from "./recording.js";

/** @import { Frame } from "./recording.js" */

const SHORTEST_SECONDS = 30;

/** @param {string} name One of the style sheet's. It changes with the colour scheme. */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {HTMLElement} box The chart takes its size.
 * @param {() => Frame[]} frames
 * @param {{scale: uPlot.Scale, axis: uPlot.Axis, series: uPlot.Series[], hooks: uPlot.Hooks.Arrays}} own
 */
export function timePlot(box, frames, { scale, axis, series, hooks }) {
  const rule = { stroke: () => colour("rule"), width: 1 };
  const style = { stroke: () => colour("note"), font: "11px system-ui, sans-serif", grid: rule, ticks: { ...rule, size: 4 } };
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  /** @type {uPlot.Options} */
  const options = {
    ...size(),
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: { x: { range: () => period(frames()) }, y: scale },
    axes: [
      { ...style, size: 24, space: 80, values: (_, times) => (frames().length > 0 ? times.map(clock) : []) },
      { ...style, size: 78, ...axis },
    ],
    series: [{}, ...series],
    hooks,
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], box);
  new ResizeObserver(() => box.clientWidth > 0 && plot.setSize(size())).observe(box);
  return plot;
}

/**
 * The index of the frame under the cursor, or -1.
 * @param {uPlot} plot
 * @param {Frame[]} frames
 */
export function pointedAt(plot, frames) {
  const { left = -1 } = plot.cursor;
  const time = plot.posToVal(left, "x");
  return left < 0 ? -1 : frames.findIndex(({ start, end }) => start <= time && time <= end);
}

/**
 * @param {Frame[]} frames
 * @returns {[number, number]}
 */
function period(frames) {
  const [start, end] = [frames.at(0)?.start ?? 0, frames.at(-1)?.end ?? 0];
  return [end - Math.min(Math.max(end - start, SHORTEST_SECONDS), KEPT_SECONDS), end];
}

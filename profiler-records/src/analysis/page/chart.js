// Lines over time. They are SVG that stretches with its frame, so a chart that is printed needs no redrawing.

import { arrange, button, make, placed, shape } from "./dom.js";
import { powerTicks, show, valueTicks } from "./format.js";
import { framed, whenPointed, whenZoomed } from "./frame.js";
import { indexAt } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{label: string, colour: number, times: number[], values: (number | null)[], id?: string}} Line Each value holds from its time to the next. */
/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {import("./format.js").Unit} unit Seconds have a logarithmic axis.
 * @property {Line[]} lines They may be replaced before the view is redrawn. A line with the same `id` keeps its key.
 * @property {boolean} [isLive] While nothing is pointed at, the keys show the last values in view, not the peaks.
 */

/** The drawing's own width and height. */
const EXTENT = 1000;

/**
 * What is known of a line in the view, with its times as shares of that.
 * @param {Line} line
 * @param {View} view
 */
function stepsInView({ times, values }, view) {
  const steps = [];
  for (let at = Math.max(indexAt(times, view.from), 0); times[at] < view.to; at++) {
    const value = values[at];
    if (value !== null) steps.push({ left: Math.max(view.shareOf(times[at]), 0), right: Math.min(view.shareOf(times[at + 1]), 1), value });
  }
  return steps;
}

/**
 * @param {ReturnType<typeof stepsInView>} steps
 * @param {(value: number) => number} topOf
 */
function paths(steps, topOf) {
  /** @type {(share: number) => string} */
  const at = (share) => (share * EXTENT).toFixed(2);
  let [stroke, fill, end] = ["", "", NaN];
  for (const { left, right, value } of steps) {
    const top = at(topOf(value));
    stroke += `${left === end ? `V${top}` : `M${at(left)} ${top}`}H${at(right)}`;
    fill += `M${at(left)} ${EXTENT}V${top}H${at(right)}V${EXTENT}`;
    end = right;
  }
  return { stroke, fill };
}

/**
 * A line's name, which hides it, and its value.
 * @param {View} view
 */
function lineKey(view) {
  const toggle = button("", "", () => {
    toggle.setAttribute("aria-pressed", String((key.isOn = !key.isOn)));
    view.redraw();
  });
  toggle.setAttribute("aria-pressed", "true");
  const readout = make("output", "");
  const element = make("span", "", toggle, " ", readout);
  /** @type {(label: string, colour: number) => void} */
  const describe = (label, colour) => {
    element.className = `key colour-${colour}`;
    if (toggle.textContent !== label) toggle.textContent = label;
    toggle.setAttribute("aria-label", (toggle.title = `Hide or show ${label}`));
  };
  const key = { element, readout, describe, isOn: true };
  return key;
}

/**
 * @param {Chart} chart
 * @param {View} view
 */
export function lineChart(chart, view) {
  const { title, unit, isLive } = chart;
  const drawing = shape("svg", { viewBox: `0 0 ${EXTENT} ${EXTENT}`, preserveAspectRatio: "none" });
  const [levels, isLogarithmic] = [make("div", "levels"), unit === "seconds"];
  const heading = make("h3", "", title);
  const caption = make("figcaption", "", heading);
  /** @type {Line[]} */
  let lines = [];
  /** @type {ReturnType<typeof lineKey>[]} One for each line. */
  let keys = [];
  /** @type {number[]} */
  let peaks = [];
  /** @type {number[]} */
  const changes = [];

  const takeLines = () => {
    const known = new Map(lines.map(({ id }, at) => [id ?? at, keys[at]]));
    ({ lines } = chart);
    keys = lines.map(({ id, label, colour }, at) => {
      const key = known.get(id ?? at) ?? lineKey(view);
      key.describe(label, colour);
      return key;
    });
    arrange(caption, [heading, ...keys.map((it) => it.element)]);
    changes.length = 0;
    for (const time of [...new Set(lines.flatMap((line) => line.times))].sort((a, b) => a - b)) changes.push(time);
  };

  whenZoomed(levels, view, (width) => {
    if (lines !== chart.lines) takeLines();
    const all = lines.map((line, at) => stepsInView(line, view).filter((it) => keys[at].isOn && (it.value > 0 || !isLogarithmic)));
    peaks = all.map((steps) => steps.reduce((most, it) => Math.max(most, it.value), -Infinity));
    const most = Math.max(...peaks, 0) || 1;
    const ticks = isLogarithmic ? powerTicks(all.flat().reduce((least, it) => Math.min(least, it.value), most), most) : valueTicks(most, unit);
    const scale = isLogarithmic ? Math.log10 : Number;
    const [low, high] = [scale(ticks[0]), scale(ticks[ticks.length - 1])];
    /** @type {(value: number) => number} */
    const topOf = (value) => 1 - (scale(value) - low) / (high - low);
    levels.replaceChildren(...ticks.map((it) => placed(make("div", "", make("span", "", show(it, unit))), { top: topOf(it) })));

    const shaded = view.phases().filter((it) => it.isOdd && it.width * width >= 4);
    const shade = paths(shaded.map(({ left, width }) => ({ left, right: left + width, value: 0 })), () => 0).fill;
    drawing.replaceChildren(shape("path", { class: "shade", d: shade }), ...all.flatMap((steps, at) => {
      const [{ stroke, fill }, colour] = [paths(steps, topOf), `colour-${lines[at].colour}`];
      const line = shape("path", { class: `line ${colour}`, d: stroke });
      return isLogarithmic ? [line] : [shape("path", { class: `under ${colour}`, d: fill }), line];
    }));
  });
  whenPointed(view, () => lines.forEach(({ times, values }, at) => {
    const time = view.moment;
    const [word, resting] = isLive ? ["", values[indexAt(times, view.to - 0.5)]] : ["peak ", peaks[at]];
    const value = time === undefined ? resting : values[indexAt(times, Math.min(time, view.length - 0.5))];
    keys[at].readout.value = value === null || !(value >= 0) ? "-" : `${time === undefined ? word : ""}${show(value, unit)}`;
  }));
  return make("figure", "lines", caption, framed(view, title, changes, [levels, drawing]));
}

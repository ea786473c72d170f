// Lines over time. They are SVG that stretches with its frame, so a chart that is printed needs no redrawing.

import { button, make, placed, shape } from "./dom.js";
import { powerTicks, show, valueTicks } from "./format.js";
import { framed, whenPointed, whenZoomed } from "./frame.js";
import { indexAt } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{label: string, colour: number, times: number[], values: (number | null)[]}} Line Each value holds from its time to the next. */
/** @typedef {{title: string, unit: import("./format.js").Unit, lines: Line[]}} Chart Seconds have a logarithmic axis. */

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
 * @param {Chart} chart
 * @param {View} view
 */
export function lineChart({ title, unit, lines }, view) {
  const drawing = shape("svg", { viewBox: `0 0 ${EXTENT} ${EXTENT}`, preserveAspectRatio: "none" });
  const [levels, isLogarithmic] = [make("div", "levels"), unit === "seconds"];
  const readouts = lines.map(() => make("output", ""));
  const isOn = lines.map(() => true);
  const keys = lines.map(({ label, colour }, at) => {
    const toggle = button(label, `Hide or show ${label}`, () => {
      toggle.setAttribute("aria-pressed", String((isOn[at] = !isOn[at])));
      view.redraw();
    });
    toggle.setAttribute("aria-pressed", "true");
    return make("span", `key colour-${colour}`, toggle, " ", readouts[at]);
  });
  /** @type {number[]} */
  let peaks = [];

  whenZoomed(levels, view, (width) => {
    const all = lines.map((line, at) => stepsInView(line, view).filter((it) => isOn[at] && (it.value > 0 || !isLogarithmic)));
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
    const value = time === undefined ? peaks[at] : values[indexAt(times, Math.min(time, view.length - 0.5))];
    readouts[at].value = value === null || !(value >= 0) ? "-" : `${time === undefined ? "peak " : ""}${show(value, unit)}`;
  }));
  const changes = [...new Set(lines.flatMap((line) => line.times))].sort((a, b) => a - b);
  const frame = framed(view, title, changes, [levels, drawing]);
  return make("figure", "lines", make("figcaption", "", make("h3", "", title), ...keys), frame);
}

// What all charts of a view have around them: its controls, its phases, its ticks and its cursor.

import { button, make, placed } from "./dom.js";
import { clockTicks, elapsed, timeOfDay, timeTicks } from "./format.js";
import { steer } from "./steering.js";
import { indexAt } from "./view.js";

/** @typedef {import("./view.js").View} View */

/** In pixels. The most ticks fit on paper too. */
const [TICK_ROOM, MOST_TICKS, PHASE_ROOM, NAME_ROOM] = [100, 8, 4, 24];

/**
 * Draws now, and whenever the view or the element's width changes. While it is folded away, it has no width.
 * @param {HTMLElement} element
 * @param {View} view
 * @param {(width: number) => void} draw
 */
export function whenZoomed(element, view, draw) {
  let width = 600;
  view.addEventListener("zoom", () => draw(width));
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width > 0 && contentRect.width !== width) draw((width = contentRect.width));
  }).observe(element);
  draw(width);
}

/**
 * @param {View} view
 * @param {() => void} draw
 */
export function whenPointed(view, draw) {
  view.addEventListener("point", draw);
  draw();
}

/** @type {(view: View, time: number, precision: number) => string} */
const timeIn = ({ epoch }, time, precision) => (epoch === undefined ? elapsed(time, precision) : timeOfDay(epoch + time));

/**
 * The buttons that zoom, the time in view, and a band of the phases.
 * @param {View} view
 */
export function controls(view) {
  const buttons = [
    button("+", "Zoom in", () => view.zoom(2)),
    button("−", "Zoom out", () => view.zoom(1 / 2)),
    button("←", "Earlier", () => view.pan(-1 / 2)),
    button("→", "Later", () => view.pan(1 / 2)),
    button("All", "Show the whole time", () => view.reset()),
  ];
  const [range, moment, band] = [make("output", "range"), make("output", "moment"), make("div", "band")];
  whenZoomed(band, view, (width) => {
    const isWhole = view.span >= view.length;
    [false, isWhole, view.from <= 0, view.to >= view.length, isWhole].forEach((it, at) => buttons[at].setAttribute("aria-disabled", String(it)));
    range.value = [view.from, view.to].map((time) => timeIn(view, time, view.span / 100)).join(" to ");
    band.replaceChildren(...view.phases().filter((it) => it.width * width >= PHASE_ROOM).map((phase) => {
      const hasRoom = phase.width * width >= NAME_ROOM;
      const made = button(hasRoom ? phase.name : "", phase.name, () => view.visit(phase.from, phase.to));
      Object.assign(made, { className: phase.isOdd ? "odd" : "", tabIndex: -1 });
      return placed(made, { left: phase.left, width: phase.width });
    }));
  });
  whenPointed(view, () => {
    const time = view.moment;
    const phase = time === undefined ? undefined : view.names[indexAt(view.marks, time)];
    moment.value = time === undefined ? "" : `at ${timeIn(view, time, view.span / 1000)}${phase ? ` in ${phase}` : ""}`;
  });
  band.hidden = view.marks.length === 0;
  return make("div", "controls", make("div", "tools", ...buttons, range, moment), band);
}

/**
 * Makes an area that can be steered, with the cursor over its content and the times below it.
 * @param {View} view
 * @param {string} label
 * @param {number[]} changes
 * @param {Element[]} content
 */
export function framed(view, label, changes, content) {
  const [cursor, marked, ticks] = [make("div", "cursor"), make("div", "marked"), make("div", "ticks")];
  const area = make("div", "area", ...content, marked, cursor);
  area.setAttribute("role", "group");
  area.setAttribute("aria-label", label);
  steer(area, view, changes);
  whenZoomed(area, view, (width) => {
    const most = Math.min(Math.max(width / TICK_ROOM, 3), MOST_TICKS);
    const all = view.epoch === undefined ? timeTicks(view.from, view.to, most) : clockTicks(view.from, view.to, most, view.epoch);
    ticks.replaceChildren(...all.map(({ time, label }) => {
      const left = view.shareOf(time);
      return placed(make("span", left < 0.03 ? "first" : left > 0.93 ? "last" : "", label), { left });
    }));
  });
  whenPointed(view, () => {
    cursor.hidden = view.moment === undefined;
    placed(cursor, { left: view.shareOf(view.moment ?? 0) });
    const [left, right] = (view.marked ?? [0, 0]).map((time) => Math.min(Math.max(view.shareOf(time), 0), 1));
    marked.hidden = left === right;
    placed(marked, { left, width: right - left });
  });
  return make("div", "frame", area, ticks);
}

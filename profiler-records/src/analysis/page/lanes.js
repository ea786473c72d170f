// Nodes or ranks over time: a named lane for each of the slowest, and a map of all.

import { button, make, placed } from "./dom.js";
import { show } from "./format.js";
import { framed, whenPointed, whenZoomed } from "./frame.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{name: string, figure: string, isSlow: boolean, start: number, step: number, rates: number[][]}} Lane It has rates for each measure. */
/** @typedef {{measures: [string, import("./format.js").Unit][], named: number[], all: Lane[]}} Lanes */

/** Of a canvas. Where lanes or steps share a pixel, it shows the highest, so that none is lost. */
const [MAP_COLUMNS, MAP_ROWS] = [720, 64];
const [USUAL_COLOUR, SLOW_COLOUR] = [[47, 125, 225], [226, 84, 20]];

/**
 * The highest rate in each pixel.
 * @param {Lane[]} lanes
 * @param {number} measure
 * @param {View} view
 */
function pixelsOf(lanes, measure, view) {
  const rows = Math.min(lanes.length, MAP_ROWS);
  const [rates, slow] = [new Float32Array(rows * MAP_COLUMNS), new Uint8Array(rows * MAP_COLUMNS)];
  lanes.forEach(({ start, step, rates: own, isSlow }, at) => {
    const first = Math.floor((at * rows) / lanes.length) * MAP_COLUMNS;
    own[measure].forEach((rate, index) => {
      const [left, right] = [index, index + 1].map((it) => Math.round(view.shareOf(start + it * step) * MAP_COLUMNS));
      const end = first + Math.min(Math.max(right, left + 1), MAP_COLUMNS);
      for (let pixel = first + Math.max(left, 0); rate > 0 && pixel < end; pixel++) {
        if (rate > rates[pixel]) [rates[pixel], slow[pixel]] = [rate, Number(isSlow)];
      }
    });
  });
  return { rows, rates, slow };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ReturnType<typeof pixelsOf>} pixels
 * @param {number} peak
 */
function paint(canvas, { rows, rates, slow }, peak) {
  const image = new ImageData(MAP_COLUMNS, rows);
  rates.forEach((rate, pixel) => {
    if (rate === 0) return;
    image.data.set(slow[pixel] ? SLOW_COLOUR : USUAL_COLOUR, 4 * pixel);
    image.data[4 * pixel + 3] = 25 + 230 * (rate / peak) ** 0.7;
  });
  Object.assign(canvas, { width: MAP_COLUMNS, height: rows }).getContext("2d")?.putImageData(image, 0, 0);
}

/**
 * @param {Lanes} lanes
 * @param {View} view
 */
export function laneChart({ measures, named, all }, view) {
  let measure = 0;
  /** @type {Lane[]} Those under the pointer in the map. */
  let pointed = [];
  /** @type {(lanes: Lane[], className: string, ...label: HTMLElement[]) => {lanes: Lane[], canvas: HTMLCanvasElement, readout: HTMLOutputElement, element: HTMLElement}} */
  const strip = (lanes, className, ...label) => {
    const [canvas, readout] = [make("canvas", ""), make("output", "")];
    return { lanes, canvas, readout, element: make("div", className, make("p", "", ...label, readout), make("div", "", canvas)) };
  };
  const strips = named.map((at) => all[at]).map((it) => strip([it], it.isSlow ? "lane slow" : "lane", make("b", "", it.name), make("span", "", `${it.figure} in I/O`)));
  const map = strip(all, "lane map", make("b", "", `All ${all.length.toLocaleString("en")}`), make("span", "", `from ${all[0].name} to ${all[all.length - 1].name}`));
  if (named.length < all.length) strips.push(map);

  /** @type {number[]} */
  const taken = [];
  for (const at of named.filter((it) => all[it].isSlow)) {
    const top = (at + 0.5) / all.length;
    if (taken.every((other) => Math.abs(other - top) > 0.12)) map.canvas.after(placed(make("mark", "", all[at].name), { top }));
    taken.push(top);
  }

  /** @type {(rate: number) => string} */
  const said = (rate) => show(rate, measures[measure][1]);
  const scale = make("span", "scale");
  const choices = measures.map(([label], at) => button(label, label, () => {
    measure = at;
    view.redraw();
  }));
  whenZoomed(scale, view, () => {
    const pixels = strips.map((it) => pixelsOf(it.lanes, measure, view));
    const peak = Math.max(...pixels.map(({ rates }) => rates.reduce((a, b) => Math.max(a, b))));
    strips.forEach((it, at) => paint(it.canvas, pixels[at], peak));
    choices.forEach((it, at) => it.setAttribute("aria-pressed", String(at === measure)));
    scale.textContent = `strongest at ${said(peak)}`;
  });

  /** @type {(lane: Lane) => number} */
  const rateOf = ({ start, step, rates }) => rates[measure][Math.floor(((view.moment ?? 0) - start) / step)] ?? 0;
  whenPointed(view, () => strips.forEach((it) => {
    const highest = (it === map && pointed.length ? pointed : it.lanes).reduce((a, b) => (rateOf(b) > rateOf(a) ? b : a));
    it.readout.value = view.moment === undefined ? "" : `${it === map ? `${highest.name}: ` : ""}${said(rateOf(highest))}`;
  }));

  const [{ start, step, rates }] = strips[0].lanes;
  const changes = Array.from({ length: rates[0].length + 1 }, (_, at) => start + at * step);
  const frame = framed(view, "Lanes", changes, strips.map((it) => it.element));
  for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
    frame.addEventListener(type, ({ clientY }) => {
      const [{ top, height }, rows] = [map.canvas.getBoundingClientRect(), Math.min(all.length, MAP_ROWS)];
      const row = Math.floor(((clientY - top) / height) * rows);
      pointed = all.filter((_, at) => Math.floor((at * rows) / all.length) === row);
    }, { capture: true });
  }
  return make("figure", "lanes", make("figcaption", "tools", ...choices, scale), frame);
}

// The latency heatmap: a cell for each frame and bucket, shaded by its calls per second.

import { add, BUCKETS, empty, extent, growth, latencyStart, quantile } from "./buckets.js";
import { make, placed, shape } from "./shared/dom.js";
import { show, timeOfDay } from "./shared/format.js";
import { framed, whenPointed, whenZoomed } from "./shared/frame.js";
import { indexAt } from "./shared/view.js";
import { Timeline } from "./timeline.js";

/** @import { View } from "./shared/view.js" */
/** @import { Summary } from "./summary.js" */

const [LEAST_ROWS, MOST_LABELS, SHADES] = [10, 6, 8];
/** The opacity of the fewest calls. One slow call must still show. */
const FAINTEST = 0.16;

export class Heatmap {
  #timeline = new Timeline([]);
  /** @type {number[][]} By frame and bucket. */
  #rates = [];
  #most = 0;
  #rows = [0, LEAST_ROWS];
  /** @type {number[]} */
  #changes = [];
  /** @type {number | undefined} Where the pointer is, from 0 at the top to 1. */
  #height;
  #quantiles = make("span", "note");
  #means = make("p", "note");

  /**
   * @param {HTMLElement} box
   * @param {View} view
   */
  constructor(box, view) {
    const [levels, drawing, readout] = [make("div", "levels"), shape("svg", { preserveAspectRatio: "none" }), make("output", "reading")];
    const frame = framed(view, "Latency", this.#changes, [levels, drawing]);
    frame.addEventListener("pointermove", ({ clientY }) => this.#aim(levels, clientY), { capture: true });
    frame.addEventListener("pointerdown", ({ clientY }) => this.#aim(levels, clientY), { capture: true });
    frame.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || (this.#height = undefined));
    whenZoomed(levels, view, () => this.#draw(levels, drawing, view));
    whenPointed(view, () => (readout.value = this.#describe(view.moment)));
    const caption = make("figcaption", "", make("h3", "", "Latency"), this.#quantiles, readout);
    box.append(Object.assign(make("figure", "lines", caption, frame, this.#means), { id: "latency" }));
  }

  /**
   * The view draws them when it next moves.
   * @param {Summary} summary
   * @param {Timeline} timeline
   */
  take({ frames, latencies, all, liveSince }, timeline) {
    this.#timeline = timeline;
    this.#changes.splice(0, Infinity, ...timeline.times);
    this.#rates = frames.map(({ start, end }, at) => latencies[at].map((calls) => calls / (end - start)));
    this.#most = Math.max(0, ...this.#rates.map((rates) => Math.max(...rates)));
    const used = empty();
    for (const it of latencies) add(used, growth(it));
    this.#rows = extent(used, LEAST_ROWS);
    const [p50, p99] = [quantile(all.timed, 0.5), quantile(all.timed, 0.99)];
    this.#quantiles.textContent = p50 === null || p99 === null ? "" : `p50 ${show(p50, "seconds")}, p99 ${show(p99, "seconds")}`;
    this.#means.textContent = `Before ${timeOfDay(liveSince * 1e6)}, each workload's calls are drawn at their mean latency.`;
    this.#means.hidden = !frames.some(({ start, end }, at) => start + end < 2 * liveSince && latencies[at].some(Boolean));
  }

  /**
   * @param {HTMLElement} area
   * @param {number} y
   */
  #aim(area, y) {
    const { top, height } = area.getBoundingClientRect();
    this.#height = (y - top) / height;
  }

  /**
   * @param {HTMLElement} levels
   * @param {Element} drawing
   * @param {View} view
   */
  #draw(levels, drawing, view) {
    const [[low, high], { times, places }] = [this.#rows, this.#timeline];
    const step = Math.ceil((high - low) / MOST_LABELS);
    const labelled = Array.from({ length: Math.floor((high - low) / step) + 1 }, (_, at) => low + at * step).filter((it) => it < BUCKETS);
    levels.replaceChildren(...labelled.map((it) => {
      const label = make("span", "", it === 0 ? "0" : show(latencyStart(it), "seconds"));
      return placed(make("div", "", label), { top: (high - it) / (high - low) });
    }));

    const paths = Array(SHADES).fill("");
    let gaps = "";
    for (const [at, place] of places.entries()) {
      const [left, right] = [times[at], times[at + 1]].map((it) => (1000 * Math.min(Math.max(view.shareOf(it ?? view.to), 0), 1)).toFixed(2));
      if (left === right) continue;
      if (place === null) gaps += `M${left} 0H${right}V${high - low}H${left}`;
      for (const [bucket, rate] of place === null ? [] : this.#rates[place].entries()) {
        if (rate > 0) paths[Math.round(((SHADES - 1) * Math.log1p(rate)) / Math.log1p(this.#most))] += `M${left} ${high - bucket}H${right}v-1H${left}`;
      }
    }
    drawing.setAttribute("viewBox", `0 0 1000 ${high - low}`);
    const cells = paths.map((d, at) => shape("path", { class: "heat", d, opacity: String(FAINTEST + ((1 - FAINTEST) * at) / (SHADES - 1)) }));
    drawing.replaceChildren(shape("path", { class: "shade", d: gaps }), ...cells);
  }

  /**
   * Tells of the cell under the pointer, or of the moment's fullest, or else of the shades.
   * @param {number | undefined} moment
   */
  #describe(moment) {
    if (moment === undefined) return `strongest at ${show(this.#most, "rate")}`;
    const [[low, high], { times, places }] = [this.#rows, this.#timeline];
    const rates = this.#rates[places[indexAt(times, moment - 0.5)] ?? -1];
    if (!rates) return "-";
    const pointed = this.#height === undefined ? rates.indexOf(Math.max(...rates)) : Math.floor(high - this.#height * (high - low));
    const bucket = Math.min(Math.max(pointed, low), high - 1);
    const end = bucket + 1 < BUCKETS ? `to ${show(latencyStart(bucket + 1), "seconds")}` : "or more";
    return `${show(rates[bucket], "rate")} took ${bucket === 0 ? "0" : show(latencyStart(bucket), "seconds")} ${end}`;
  }
}

// The latency heatmap: a cell for each frame and bucket, shaded by its calls per second.

import { BUCKETS, extent, latencyStart, quantile } from "./buckets.js";
import { find } from "./dom.js";
import * as format from "./format.js";
import { colour, pointedAt, timePlot } from "./plot.js";

/** @import { Frame } from "./recording.js" */
/** @import { Summary } from "./summary.js" */

const LEAST_ROWS = 10;
/** The opacity of the fewest calls. One slow call must still show. */
const FAINTEST = 0.12;

export class Heatmap {
  /** @type {Frame[]} */
  #frames = [];
  /** @type {number[][]} By frame and bucket. */
  #rates = [];
  #most = 0;
  /** @type {[number, number]} */
  #rows = [0, LEAST_ROWS];
  #card;
  #plot;

  /** @param {HTMLElement} card */
  constructor(card) {
    this.#card = card;
    this.#plot = timePlot(find(".plot", card), () => this.#frames, {
      scale: { range: () => this.#rows },
      axis: {
        incrs: [1, 2, 4, 8],
        space: 18,
        values: (_, buckets) => buckets.map((it) => (it < BUCKETS ? format.brief(format.duration(latencyStart(it))) : "")),
      },
      // uPlot gives a scale a range only if a series uses it.
      series: [{ paths: () => null, points: { show: false } }],
      hooks: { draw: [(plot) => this.#draw(plot)], setCursor: [(plot) => this.#describe(plot)] },
    });
  }

  /** @param {Summary} summary */
  show({ frames, latencies, all }) {
    this.#frames = frames;
    this.#rates = frames.map(({ start, end }, at) => latencies[at].map((calls) => calls / (end - start)));
    this.#most = Math.max(0, ...this.#rates.map((rates) => Math.max(...rates)));
    this.#rows = extent(all.latency, LEAST_ROWS);
    const [p50, p99] = [quantile(all, 0.5), quantile(all, 0.99)];
    find("h2 .note", this.#card).textContent =
      p50 === null || p99 === null ? "no finished calls" : `p50 ${format.duration(p50)}, p99 ${format.duration(p99)}`;
    this.#plot.setData([frames.map(({ end }) => end), frames.map(() => 0)]);
    this.#describe(this.#plot);
  }

  /** @param {uPlot} plot */
  #draw(plot) {
    const { ctx, bbox } = plot;
    /** @type {(value: number, scale: string) => number} */
    const pixel = (value, scale) => Math.round(plot.valToPos(value, scale, true));
    ctx.save();
    ctx.fillStyle = colour("heat");
    for (const [at, { start, end }] of this.#frames.entries()) {
      const [left, right] = [Math.max(pixel(start, "x"), bbox.left), pixel(end, "x")];
      for (const [bucket, rate] of this.#rates[at].entries()) {
        if (rate === 0) continue;
        const [top, bottom] = [pixel(bucket + 1, "y"), pixel(bucket, "y")];
        ctx.globalAlpha = FAINTEST + ((1 - FAINTEST) * Math.log1p(rate)) / Math.log1p(this.#most);
        ctx.fillRect(left, top, right - left, bottom - top);
      }
    }
    ctx.restore();
  }

  /**
   * Tells of the cell under the cursor, or else of the shades.
   * @param {uPlot} plot
   */
  #describe(plot) {
    const at = pointedAt(plot, this.#frames);
    const bucket = Math.floor(plot.posToVal(plot.cursor.top ?? -1, "y"));
    const rate = this.#rates[at]?.[bucket];
    let text = `up to ${format.count(this.#most)} calls/s, on a log scale`;
    if (rate !== undefined) {
      const end = bucket + 1 < BUCKETS ? `to ${format.duration(latencyStart(bucket + 1))}` : "or more";
      const range = `${format.duration(latencyStart(bucket))} ${end}`;
      text = `${format.clock(this.#frames[at].end)}: ${format.count(rate)} calls/s took ${range}`;
    }
    find(".reading", this.#card).textContent = text;
  }
}

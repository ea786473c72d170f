// A chart with a line for each of the busiest jobs or containers.

import { total } from "./buckets.js";
import { element, fill, find, legendEntry, name } from "./dom.js";
import { changed } from "./filters.js";
import * as format from "./format.js";
import { colour, pointedAt, timePlot } from "./plot.js";

/** @import { Frame } from "./recording.js" */
/** @import { Amounts, Summary } from "./summary.js" */

const NAMED = ["blue", "orange", "green", "pink", "violet", "olive"];
const [OTHERS, NAMELESS] = ["brown", "grey"];
/** Later lines are drawn over earlier ones. */
const COLOURS = [NAMELESS, OTHERS, ...NAMED];
/** Steps for an axis that give round numbers in each unit. */
const STEPS = {
  bytes: Array.from({ length: 60 }, (_, power) => 2 ** power),
  calls: Array.from({ length: 15 }, (_, power) => [1, 2, 5].map((it) => it * 10 ** power)).flat(),
};

export class RateChart {
  /** @type {Frame[]} */
  #frames = [];
  /** @type {Summary["measure"]} */
  #measure = "bytes";
  /** @type {{hue: string, label: () => Node, rates: number[]}[]} */
  #lines = [];
  /** @type {Map<string, string>} A name keeps its colour while it stays among the busiest. */
  #hues = new Map();
  #card;
  #key;
  #plot;

  /**
   * @param {HTMLElement} card
   * @param {"job" | "container"} key
   */
  constructor(card, key) {
    this.#card = card;
    this.#key = key;
    this.#plot = timePlot(find(".plot", card), () => this.#frames, {
      scale: { range: (_, __, most) => [0, Math.max(1.05 * (most ?? 0), 4)] },
      axis: {
        incrs: () => STEPS[this.#measure],
        values: (_, rates) => rates.map((rate) => format.brief(this.#text(rate))),
      },
      series: COLOURS.map((hue) => ({ stroke: () => colour(hue), width: 1.75, points: { show: false } })),
      hooks: { setCursor: [(plot) => this.#legend(plot)] },
    });
  }

  /**
   * @param {Summary} summary
   * @param {Amounts} amounts
   */
  show({ frames, measure }, amounts) {
    this.#frames = frames;
    this.#measure = measure;
    find(".measure", this.#card).textContent = measure === "bytes" ? "Throughput" : "Calls";

    const ranked = [...amounts].filter(([it]) => it).map(([it, each]) => ({ it, sum: total(each) }));
    const names = ranked.sort((a, b) => b.sum - a.sum).map(({ it }) => it);
    const [busiest, others] = [names.slice(0, NAMED.length), names.slice(NAMED.length)];
    /** @type {(hue: string, names: string[], label: () => Node) => void} */
    const line = (hue, names, label) => {
      const rates = frames.map(({ start, end }, at) => total(names.map((it) => amounts.get(it)?.[at] ?? 0)) / (end - start));
      this.#lines.push({ hue, label, rates });
    };
    this.#lines = [];
    for (const [it, hue] of this.#assignHues(busiest)) {
      // A bare id would run into the rate beside it.
      line(hue, [it], () => name(this.#key === "job" ? `job ${it}` : it, changed(this.#key, it)));
    }
    if (others.length > 0) line(OTHERS, others, () => element("i", {}, `${others.length} more`));
    if (amounts.has("")) line(NAMELESS, [""], () => element("i", {}, `no ${this.#key}`));

    const points = pointsOf(frames);
    const lines = COLOURS.map((hue) => this.#lines.find((it) => it.hue === hue));
    const values = lines.map((it) => points.map(({ frame }) => it?.rates[frame] ?? null));
    this.#plot.setData([points.map(({ time }) => time), ...values]);
    this.#legend(this.#plot);
  }

  /** @param {string[]} names */
  #assignHues(names) {
    const kept = names.map((it) => this.#hues.get(it));
    const free = NAMED.filter((hue) => !kept.includes(hue));
    this.#hues = new Map(names.map((it, at) => [it, kept[at] ?? free.shift() ?? OTHERS]));
    return this.#hues;
  }

  /**
   * Shows the rates under the cursor, or else the latest.
   * @param {uPlot} plot
   */
  #legend(plot) {
    const at = pointedAt(plot, this.#frames);
    const entries = this.#lines.map(({ hue, label, rates }) => legendEntry(hue, label(), this.#text(rates.at(at) ?? 0)));
    fill(find(".legend", this.#card), entries);
  }

  /** @param {number} rate */
  #text(rate) {
    return `${this.#measure === "bytes" ? format.bytes(rate) : format.count(rate)}/s`;
  }
}

/**
 * A point at each frame's end. After a gap, a point without a frame breaks the line, and one at
 * the frame's start begins it again.
 * @param {Frame[]} frames
 */
function pointsOf(frames) {
  return frames.flatMap(({ start, end }, frame) => {
    const beginning = [{ time: start, frame: -1 }, { time: start, frame }];
    return [...(frames[frame - 1]?.end === start ? [] : beginning), { time: end, frame }];
  });
}

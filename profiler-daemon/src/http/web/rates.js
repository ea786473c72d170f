// Throughput and calls, with a line for each of the busiest jobs or containers.

import { total } from "./buckets.js";
import { shortened } from "./names.js";
import { lineChart } from "./shared/chart.js";

/** @import { Chart } from "./shared/chart.js" */
/** @import { View } from "./shared/view.js" */
/** @import { Amounts, Summary } from "./summary.js" */
/** @import { Timeline } from "./timeline.js" */

/** The shared style sheet's colours. */
const [NAMED, OTHERS, NAMELESS] = [[0, 1, 2, 3, 4, 5], 6, 7];
const MEASURES = /** @type {const} */ ([["bytes", "Throughput", "bandwidth"], ["calls", "Calls", "rate"]]);

export class RateCharts {
  /** @type {Map<string, number>} A name keeps its colour while it stays among the busiest, in both charts if it can. */
  #colours = new Map();
  #charts;
  #label;
  #noun;

  /**
   * @param {HTMLElement} box
   * @param {"job_id" | "container"} label
   * @param {View} view
   */
  constructor(box, label, view) {
    this.#label = label;
    this.#noun = label === "job_id" ? "job" : label;
    this.#charts = MEASURES.map(([measure, title, unit]) => {
      /** @type {Chart} */
      const chart = { title: `${title} by ${this.#noun}`, unit, lines: [], isLive: true };
      const figure = Object.assign(lineChart(chart, view), { id: `${measure}-by-${this.#noun}` });
      box.append(figure);
      return { measure, chart, figure };
    });
  }

  /**
   * The view draws them when it next moves.
   * @param {Summary} summary
   * @param {Timeline} timeline
   * @param {boolean} isWanted
   */
  take({ frames, by, rows }, { times, places }, isWanted) {
    const running = new Set([...rows.values()].filter((it) => !it.hasEnded).map((it) => it.subject[this.#label]));
    const ranked = this.#charts.map(({ measure }) => busiestFirst(by[this.#label][measure]));
    const shown = new Set(ranked.flatMap((names) => names.slice(0, NAMED.length)));
    this.#colours = new Map([...this.#colours].filter(([name]) => shown.has(name)));

    for (const [at, { measure, chart, figure }] of this.#charts.entries()) {
      const amounts = by[this.#label][measure];
      /** @type {(id: string, label: string, colour: number, names: string[]) => import("./shared/chart.js").Line} */
      const line = (id, label, colour, names) => {
        const rates = frames.map(({ start, end }, at) => total(names.map((it) => amounts.get(it)?.[at] ?? 0)) / (end - start));
        return { id, label, colour, times, values: places.map((at) => (at === null ? null : rates[at])) };
      };
      const [busiest, others] = [ranked[at].slice(0, NAMED.length), ranked[at].slice(NAMED.length)];
      const [labels, colours] = [shortened(busiest), this.#paint(busiest)];
      // A bare id would run into the rate beside it.
      const prefix = this.#noun === "job" ? "job " : "";
      chart.lines = [
        ...busiest.map((it, at) => line(`=${it}`, `${prefix}${labels[at]}${running.has(it) ? "" : " (ended)"}`, colours[at], [it])),
        ...(others.length > 0 ? [line("others", `${others.length} more`, OTHERS, others)] : []),
        ...(amounts.has("") ? [line("none", `no ${this.#noun}`, NAMELESS, [""])] : []),
      ];
      figure.hidden = !isWanted || chart.lines.length === 0;
    }
  }

  /** @param {string[]} names Those of one chart. */
  #paint(names) {
    const kept = names.map((it) => this.#colours.get(it)).map((it, at, all) => (all.indexOf(it) === at ? it : undefined));
    const elsewhere = new Set(this.#colours.values());
    const free = NAMED.filter((it) => !kept.includes(it)).sort((a, b) => Number(elsewhere.has(a)) - Number(elsewhere.has(b)));
    return names.map((name, at) => {
      const colour = kept[at] ?? free.shift() ?? OTHERS;
      if (!this.#colours.has(name)) this.#colours.set(name, colour);
      return colour;
    });
  }
}

/** @param {Amounts} amounts */
function busiestFirst(amounts) {
  const sums = [...amounts].filter(([name]) => name).map(([name, each]) => ({ name, sum: total(each) }));
  return sums.sort((a, b) => b.sum - a.sum).map(({ name }) => name);
}

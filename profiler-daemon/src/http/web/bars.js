// The bar charts: request sizes, and where the bytes read came from.

import { BUCKETS, total } from "./buckets.js";
import { block, element, fill, find, legendEntry } from "./dom.js";
import * as format from "./format.js";

/** @import { Totals } from "./summary.js" */

/** The last bucket of each column: up to 64 bytes, each power of four to 16 MiB, and the rest. */
const COLUMNS = [6, 8, 10, 12, 14, 16, 18, 20, 22, 24, BUCKETS - 1];
const TALLEST_PIXELS = 80;
const SOURCES = { cache: "green", storage: "violet", direct: "pink", unknown: "grey" };

/**
 * @param {HTMLElement} card
 * @param {Totals} totals
 */
export function showSizes(card, { size }) {
  const columns = COLUMNS.map((last, at) => {
    const first = at === 0 ? 0 : COLUMNS[at - 1] + 1;
    const [reads, writes] = [size.read, size.write].map((it) => total(it.slice(first, last + 1)));
    return { reads, writes, label: last === BUCKETS - 1 ? "more" : format.brief(format.bytes(2 ** last)) };
  });
  const most = Math.max(...columns.map(({ reads, writes }) => reads + writes));
  /** @type {(colour: string, calls: number) => HTMLElement} */
  const bar = (colour, calls) => block(colour, { height: `${calls && Math.ceil((TALLEST_PIXELS * calls) / most)}px` });
  const drawn = columns.map(({ reads, writes, label }) => {
    const calls = element("span", {}, reads + writes > 0 ? format.count(reads + writes) : "");
    const parts = [calls, bar("orange", writes), bar("blue", reads), element("span", {}, label.replace(/ |iB/g, ""))];
    return element("div", { className: "column", title: `${reads} reads, ${writes} writes` }, ...parts);
  });
  fill(find(".columns", card), drawn);
  fill(find(".legend", card), [
    legendEntry("blue", "reads", format.count(total(size.read))),
    legendEntry("orange", "writes", format.count(total(size.write))),
  ]);
}

/**
 * @param {HTMLElement} card
 * @param {Totals} totals
 */
export function showSources(card, totals) {
  const [share, { sources, bytes }] = [totals.cacheShare(), totals];
  const none = bytes.read > 0 ? "not known on these filesystems" : "no bytes read by these calls";
  const known = sources.unknown > 0 ? " whose source is known" : "";
  find("h2 .note", card).textContent = share === null ? none : `${format.percent(share)} of the bytes read${known}`;
  const all = Object.entries(SOURCES);
  fill(find(".shares", card), all.map(([source, colour]) => block(colour, { flexGrow: `${sources[source]}` })));
  fill(find(".legend", card), all.map(([source, colour]) => legendEntry(colour, source, format.bytes(sources[source]))));
}

// The bars: request sizes, and where the bytes read came from.

import { BUCKETS, total } from "./buckets.js";
import { percent } from "./names.js";
import { find, write } from "./page.js";
import { make } from "./shared/dom.js";
import { show } from "./shared/format.js";

/** @import { Totals } from "./summary.js" */

/**
 * A size bucket holds its upper end, which is what programs mostly ask for.
 * @param {number} bucket
 * @returns {[string, string]}
 */
export function sizeLabel(bucket) {
  const [least, most] = [bucket - 1, bucket].map((it) => show(2 ** it, "bytes"));
  if (bucket === BUCKETS - 1) return ["over ", least];
  return [bucket === 0 ? "up to " : bucket === 1 ? "" : `over ${least}, up to `, most];
}

/**
 * @param {Element} list
 * @param {{label: (Node | string)[], value: number, text: string}[]} rows
 */
function fillBars(list, rows) {
  const most = Math.max(...rows.map((it) => it.value));
  const items = rows.map(({ label, value, text }) => {
    const item = make("li", "", make("span", "", ...label), make("span", "", text));
    item.style.setProperty("--share", (value / most || 0).toFixed(3));
    return item;
  });
  const isSame = items.length === list.children.length && items.every((it, at) => it.isEqualNode(list.children[at]));
  if (!isSame) list.replaceChildren(...items);
}

/**
 * @param {HTMLElement} card
 * @param {Totals} totals
 */
export function showSizes(card, { size, calls, detailed }) {
  for (const kind of /** @type {const} */ (["read", "write"])) {
    const [box, known, all] = [find(`.${kind}`, card), detailed[kind] ?? 0, calls[kind] ?? 0];
    const part = known < all ? `, sizes known for ${percent(known / all)}` : "";
    write(find("small", box), all > 0 ? `${show(all, "count")} ${all === 1 ? "call" : "calls"}${part}` : "none");
    fillBars(find("ol", box), size[kind].flatMap((value, bucket) => {
      const [range, most] = sizeLabel(bucket);
      return value > 0 ? [{ label: [make("small", "", range), make("b", "", most)], value, text: show(value, "count") }] : [];
    }));
  }
}

/**
 * @param {HTMLElement} box
 * @param {Totals} totals
 */
export function showSources(box, totals) {
  const [share, { sources, bytes }] = [totals.cacheShare(), totals];
  const known = sources.unknown > 0 || total(Object.values(sources)) < bytes.read ? " where known" : "";
  write(find("small", box), share === null ? (bytes.read > 0 ? "not known" : "none") : `${percent(share)} from the cache${known}`);
  const used = Object.entries(sources).filter(([, value]) => value > 0);
  fillBars(find("ol", box), used.map(([source, value]) => ({ label: [source], value, text: show(value, "bytes") })));
}

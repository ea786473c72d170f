// The table of workloads on mounts: the stuck first, then those that did the most.

import { quantile, total } from "./buckets.js";
import { element, fill, find, name } from "./dom.js";
import { changed } from "./filters.js";
import * as format from "./format.js";

/** @import { Subject } from "./recording.js" */
/** @import { Summary, Totals } from "./summary.js" */

const MOST_ROWS = 20;

/**
 * @param {HTMLElement} card
 * @param {Summary} summary
 */
export function showWorkloads(card, { rows }) {
  const ranked = [...rows.values()].map((it) => {
    const { stuck, bytes, calls } = it.totals;
    return { ...it, stuck, bytes: bytes.read + bytes.write, calls: total(Object.values(calls)) };
  });
  ranked.sort((a, b) => b.stuck - a.stuck || b.bytes - a.bytes || b.calls - a.calls);
  const left = ranked.length > MOST_ROWS ? `; ${MOST_ROWS} of ${ranked.length} rows` : "";
  find("h2 .note", card).textContent = `totals over the time shown${left}`;
  fill(find("tbody", card), ranked.slice(0, MOST_ROWS).map(({ subject, totals }) => row(subject, totals)));
}

/**
 * @param {Subject} subject
 * @param {Totals} totals
 */
function row({ job_id: job, step, container, unit, cgroup, user, mount }, totals) {
  const cells = [
    job && name(step ? `${job}.${step}` : job, changed("job", job)),
    container && name(container, changed("container", container)),
    job || container ? "" : name(unit || cgroup),
    user && name(user),
    name(mount, changed("mount", mount)),
    figure(totals.bytes.read || null, format.bytes),
    figure(totals.bytes.write || null, format.bytes),
    figure(total(Object.values(totals.calls)) || null, format.count),
    figure(totals.calls.metadata || null, format.count),
    figure(quantile(totals, 0.99), format.duration),
    figure(totals.cacheShare(), format.percent),
    totals.stuck > 0 ? format.duration(totals.stuck) : figure(totals.lockWait || null, (it) => `lock, ${format.duration(it)}`),
  ];
  return element("tr", { className: totals.stuck > 0 ? "bad" : "" }, ...cells.map((cell) => element("td", {}, cell)));
}

/**
 * @param {number | null} value
 * @param {(value: number) => string} text
 */
function figure(value, text) {
  return value === null ? "-" : text(value);
}

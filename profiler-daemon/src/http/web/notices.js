// The banners: calls that are stuck, a restart, and figures that are out of date.

import { visible } from "./names.js";
import { find, say } from "./page.js";
import { show, timeOfDay } from "./shared/format.js";

/** @import { Recording } from "./recording.js" */
/** @import { Summary } from "./summary.js" */

const MOST_MOUNTS = 8;

/**
 * @param {Summary} summary
 * @param {"stuck" | "leftStuck"} age
 */
function mountsWith({ rows }, age) {
  const all = [...new Set([...rows.values()].filter(({ totals }) => totals[age] > 0).map(({ subject }) => visible(subject.mount)))].sort();
  return all.slice(0, MOST_MOUNTS).join(", ") + (all.length > MOST_MOUNTS ? ` and ${all.length - MOST_MOUNTS} more` : "");
}

/**
 * @param {Recording} recording
 * @param {Summary} summary
 */
export function showNotices({ restarted }, summary) {
  const { stuck, leftStuck } = summary.all;
  say("#stuck", stuck > 0 ? `Calls have been stuck for up to ${show(stuck, "seconds")} on ${mountsWith(summary, "stuck")}` : "");

  const unseen = leftStuck > 0
    ? `Calls had been stuck for up to ${show(leftStuck, "seconds")} on ${mountsWith(summary, "leftStuck")} and may still hang: it cannot see calls that began before it.`
    : "Nothing was counted while it was away, and it cannot see calls that began before it.";
  say("#restart", restarted === null ? "" : `The daemon restarted at ${timeOfDay(restarted * 1e6)}. ${unseen}`);
  find("#restart").classList.toggle("bad", leftStuck > 0);
}

/**
 * @param {number | undefined} time That of the last sample.
 * @param {string} cause Empty if all is well.
 */
export function showTrouble(time, cause) {
  const since = time === undefined ? "" : ` since ${timeOfDay(time * 1e6)}`;
  say("#trouble", cause && `Not up to date${since}: ${cause}. Trying again…`);
  find("#charts").classList.toggle("stale", cause !== "");
}

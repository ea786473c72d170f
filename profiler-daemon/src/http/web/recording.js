// The last minutes of activity. The API has only running totals, so this keeps their differences.

import { growth } from "./buckets.js";

/** @import { Counts, Reading, Series } from "./api.js" */
/** @import { Sparse } from "./buckets.js" */

export const KEPT_SECONDS = 300;

/** @typedef {string} Kind An operation's class, as the daemon names it. */

/**
 * A workload on a mount. `key` stays the same when the daemon restarts.
 * @typedef {Series["workload"] & {key: string, mount: string}} Subject
 */

/**
 * The calls of one operation in one frame.
 * @typedef {object} Activity
 * @property {Subject} subject
 * @property {Kind} kind
 * @property {number} calls
 * @property {number} seconds
 * @property {number} bytes
 * @property {Sparse} latency
 * @property {Sparse} size
 * @property {[source: string, bytes: number][]} sources
 */

/** @typedef {{start: number, end: number, activities: Activity[]}} Frame The time between two readings. */

export class Recording {
  /** @type {Frame[]} In order of time, with a gap where the daemon restarted. */
  frames = [];
  /** @type {{subject: Subject, kind: Kind, seconds: number, isLock: boolean}[]} The calls that have not returned. */
  stuck = [];
  /** @type {Map<string, Subject>} Those of the last reading, by key. */
  subjects = new Map();
  /** @type {Reading | null} */
  last = null;

  /**
   * @param {Reading} now
   * @returns {boolean} Whether it is a new sample.
   */
  add(now) {
    const before = now.started === this.last?.started ? this.last : null;
    if (now.sequence === before?.sequence) return false;

    const earlier = new Map(before?.series.map((series) => [series.id, series.ops]));
    const known = this.subjects;
    /** @type {Activity[]} */
    const activities = [];
    this.subjects = new Map();
    this.stuck = [];
    for (const { id, workload, mount, ops, pending } of now.series) {
      const key = JSON.stringify([workload, mount]);
      // Frames share one copy of the names.
      const subject = known.get(key) ?? { ...workload, key, mount: mount.path };
      this.subjects.set(key, subject);
      for (const [op, seconds] of Object.entries(pending)) {
        this.stuck.push({ subject, kind: now.classes[op], seconds, isLock: op === "lock" });
      }
      for (const [op, counts] of Object.entries(ops)) {
        const old = earlier.get(id)?.[op];
        if (counts.calls > (old?.calls ?? 0)) activities.push(activity(subject, now.classes[op], counts, old));
      }
    }

    // A frame is as long as it really was, though the node's clock may have been stepped meanwhile.
    const seconds = before ? now.elapsed - before.elapsed : 0;
    const isSteady = before && Math.abs(now.time - before.time - seconds) < seconds / 100;
    const start = isSteady ? before.time : now.time - seconds;
    // Frames lie in the future if it was set back.
    this.frames = this.frames.filter(({ end }) => end > now.time - KEPT_SECONDS && end <= start);
    if (seconds > 0) this.frames.push({ start, end: now.time, activities });
    this.last = now;
    return true;
  }
}

/**
 * @param {Subject} subject
 * @param {Kind} kind
 * @param {Counts} now
 * @param {Counts} [before]
 * @returns {Activity}
 */
function activity(subject, kind, now, before) {
  return {
    subject,
    kind,
    calls: now.calls - (before?.calls ?? 0),
    seconds: (now.ns - (before?.ns ?? 0)) / 1e9,
    bytes: (now.bytes ?? 0) - (before?.bytes ?? 0),
    latency: growth(now.latency, before?.latency),
    size: growth(now.size, before?.size),
    sources: Object.entries(now.bytes_by_source ?? {}).flatMap(([source, bytes]) => {
      const more = bytes - (before?.bytes_by_source?.[source] ?? 0);
      return more > 0 ? [/** @type {[string, number]} */ ([source, more])] : [];
    }),
  };
}

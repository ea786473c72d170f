// The last minutes of activity. It begins with the history's, and goes on with the differences of running totals.

import { growth, latencyBucket } from "./buckets.js";

/** @import { Counts, Earlier, Reading, Recent, Series } from "./api.js" */
/** @import { Sparse } from "./buckets.js" */

export const KEPT_SECONDS = 300;

/** @typedef {string} Kind An operation's class, as the daemon names it. */

/**
 * A workload on a mount. `key` stays the same when the daemon restarts, and `owner` is that of the workload alone.
 * @typedef {Series["workload"] & {key: string, owner: string, mount: string}} Subject
 */

/**
 * The histograms of some calls, and the time inside those.
 * @typedef {{seconds: number, latency: Sparse, size: Sparse, sources: [source: string, bytes: number][]}} Detail
 */

/**
 * Some calls of one kind in one frame.
 * @typedef {object} Activity
 * @property {Subject} subject
 * @property {Kind} kind
 * @property {number} calls
 * @property {number} seconds
 * @property {number} bytes
 * @property {Sparse} heat Where they lie in the heatmap. The history knows only their mean.
 * @property {Detail[]} details
 */

/** @typedef {{start: number, end: number, activities: Activity[]}} Frame The time between two readings. */
/** @typedef {{subject: Subject, kind: Kind, seconds: number, isLock: boolean}} Stuck A call that has not returned. */

export class Recording {
  /** @type {Frame[]} In order of time, with a gap where nothing was counted. */
  frames = [];
  /** @type {Stuck[]} */
  stuck = [];
  /** @type {Stuck[]} Those that were stuck as a daemon stopped. The next cannot see whether they return. */
  leftStuck = [];
  /** @type {number | null} When the daemon last restarted, while that is in the time that is kept. */
  restarted = null;
  /** @type {Set<string>} The `owner` of each workload that is gone. */
  ended = new Set();
  /** @type {Map<string, Subject>} Those of the last reading, by key. */
  subjects = new Map();
  /** @type {Reading | null} */
  last = null;
  /** Earlier frames are the history's. */
  liveSince = 0;

  /** @param {Recent} recent */
  begin(recent) {
    this.add(recent);
    const { time, step, steps, gaps, earlier, started } = recent;
    /** @type {Frame[]} The newest first. */
    const frames = Array.from({ length: steps }, (_, at) => ({ start: time - (at + 1) * step, end: time - at * step, activities: [] }));
    const series = new Map(recent.series.map((it) => [subjectOf(it).key, it]));
    const running = new Set([...this.subjects.values()].map((it) => it.owner));
    for (const row of earlier) {
      const own = subjectOf(row);
      const subject = this.subjects.get(own.key) ?? own;
      if (row.ended && !running.has(subject.owner)) this.ended.add(subject.owner);
      for (const [kind, seconds] of Object.entries(row.left_stuck)) this.leftStuck.push({ subject, kind, seconds, isLock: false });
      for (const [kind, cells] of Object.entries(row.counts)) {
        const all = Object.entries(cells).map(([at, [calls, bytes, ns]]) => {
          /** @type {Activity} */
          const made = { subject, kind, calls, bytes, seconds: ns / 1e9, heat: calls ? [[latencyBucket(ns / 1e9 / calls), calls]] : [], details: [] };
          frames[Number(at)].activities.push(made);
          return made;
        });
        // The history has no histograms over time. A series' own will do if it has no older calls.
        const ops = Object.entries(series.get(subject.key)?.ops ?? {}).filter(([op]) => recent.classes[op] === kind);
        const isWithin = ops.reduce((sum, [, it]) => sum + it.calls, 0) <= all.reduce((sum, it) => sum + it.calls, 0);
        if (isWithin) all[all.length - 1].details = ops.map(([, counts]) => detail(counts));
      }
    }
    /** @type {(frame: Frame) => boolean} */
    const isInGap = ({ start, end }) => gaps.some((gap) => gap.start < (start + end) / 2 && (start + end) / 2 < gap.end);
    // Whether an earlier daemon was running before the first of its calls is not known.
    const first = Math.min(frames.findLast((it) => it.activities.length > 0)?.start ?? started, started);
    this.frames = frames.filter((it) => it.activities.length > 0 || (it.end > first && !isInGap(it))).reverse();
    this.restarted = gaps.some((it) => it.restart) ? started : null;
    this.liveSince = time;
    this.#forget();
  }

  /**
   * @param {Reading} now
   * @returns {boolean} Whether it is a new sample.
   */
  add(now) {
    const before = now.started === this.last?.started ? this.last : null;
    if (now.sequence === before?.sequence) return false;
    const isRestart = this.last !== null && !before;
    const known = this.subjects;
    if (isRestart) {
      this.restarted = now.started;
      this.leftStuck.push(...this.stuck.filter((it) => !it.isLock));
    } else {
      // A series leaves only once it has finished.
      for (const { owner } of known.values()) this.ended.add(owner);
    }

    const earlier = new Map(before?.series.map((series) => [series.id, series.ops]));
    /** @type {Activity[]} */
    const activities = [];
    this.subjects = new Map();
    this.stuck = [];
    for (const series of now.series) {
      const own = subjectOf(series);
      // Frames share one copy of the names.
      const subject = known.get(own.key) ?? own;
      this.subjects.set(own.key, subject);
      if (series.ended) this.ended.add(subject.owner);
      else this.ended.delete(subject.owner);
      for (const [op, seconds] of Object.entries(series.pending)) {
        this.stuck.push({ subject, kind: now.classes[op], seconds, isLock: op === "lock" });
      }
      for (const [op, counts] of Object.entries(series.ops)) {
        const old = earlier.get(series.id)?.[op];
        if (counts.calls > (old?.calls ?? 0)) activities.push(activity(subject, now.classes[op], counts, old));
      }
    }

    // A frame is as long as it really was, though the node's clock may have been stepped meanwhile.
    const seconds = this.last ? now.elapsed - (before?.elapsed ?? 0) : 0;
    const isSteady = before && Math.abs(now.time - before.time - seconds) < seconds / 100;
    const start = isSteady ? before.time : now.time - seconds;
    // Frames lie in the future if it was set back. Less than that is only the jitter of two clocks.
    const newest = this.frames.at(-1);
    if (newest && before && Math.abs(newest.end - start) < (newest.end - newest.start) / 2) newest.end = start;
    this.frames = this.frames.filter(({ end }) => end > now.time - KEPT_SECONDS && end <= start);
    if (seconds > 0) this.frames.push({ start, end: now.time, activities });
    this.last = now;
    this.#forget();
    return true;
  }

  /** The user has seen what the restart hid. */
  dismiss() {
    [this.restarted, this.leftStuck] = [null, []];
  }

  #forget() {
    this.leftStuck = this.leftStuck.filter((it) => !this.ended.has(it.subject.owner));
    if (this.restarted !== null && this.leftStuck.length === 0 && (this.last?.elapsed ?? 0) > KEPT_SECONDS) this.restarted = null;
    if (this.ended.size === 0) return;
    const shown = new Set([...this.subjects.values()].map((it) => it.owner));
    for (const { activities } of this.frames) for (const { subject } of activities) shown.add(subject.owner);
    this.ended = new Set([...this.ended].filter((it) => shown.has(it)));
  }
}

/**
 * @param {Series | Earlier} row
 * @returns {Subject}
 */
function subjectOf({ workload, mount }) {
  const owner = JSON.stringify([workload.cgroup, workload.container, workload.job_id]);
  return { ...workload, owner, key: owner + JSON.stringify([mount.path, mount.fstype]), mount: mount.path };
}

/**
 * @param {Subject} subject
 * @param {Kind} kind
 * @param {Counts} now
 * @param {Counts} [before]
 * @returns {Activity}
 */
function activity(subject, kind, now, before) {
  const own = detail(now, before);
  const [calls, bytes] = [now.calls - (before?.calls ?? 0), (now.bytes ?? 0) - (before?.bytes ?? 0)];
  return { subject, kind, calls, bytes, seconds: own.seconds, heat: own.latency, details: [own] };
}

/**
 * @param {Counts} now
 * @param {Counts} [before]
 * @returns {Detail}
 */
function detail(now, before) {
  return {
    seconds: (now.ns - (before?.ns ?? 0)) / 1e9,
    latency: growth(now.latency, before?.latency),
    size: growth(now.size, before?.size),
    sources: Object.entries(now.bytes_by_source ?? {}).flatMap(([source, bytes]) => {
      const more = bytes - (before?.bytes_by_source?.[source] ?? 0);
      return more > 0 ? [/** @type {[string, number]} */ ([source, more])] : [];
    }),
  };
}

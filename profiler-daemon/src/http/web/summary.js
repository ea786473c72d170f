// The sums that the charts show, over the calls of a recording that pass the filters.

import { add, empty, total } from "./buckets.js";
import { jobAndStep, tidy } from "./names.js";

/** @import { Activity, Kind, Recording, Subject } from "./recording.js" */

/** @typedef {Record<"job" | "container" | "mount" | "calls", string>} Filters An empty one lets all pass. */

export class Totals {
  /** @type {Record<Kind, number>} */
  calls = {};
  bytes = { read: 0, write: 0 };
  /** The time inside the calls. */
  seconds = 0;
  /** @type {Record<Kind, number>} The calls that have histograms. The next three are only of those. */
  detailed = {};
  timed = { latency: empty(), seconds: 0 };
  size = { read: empty(), write: empty() };
  /** @type {Record<string, number>} Bytes read. */
  sources = { cache: 0, storage: 0, direct: 0, unknown: 0 };
  /** The age of the oldest call that has not returned and does not wait for a lock, or 0. */
  stuck = 0;
  /** The age of the oldest that does, or 0. */
  lockWait = 0;
  /** The age of the oldest that was stuck as a daemon stopped, or 0. */
  leftStuck = 0;

  /** @param {Activity} activity */
  add({ kind, calls, seconds, bytes, details }) {
    const moves = kind === "read" || kind === "write";
    this.calls[kind] = (this.calls[kind] ?? 0) + calls;
    this.seconds += seconds;
    if (moves) this.bytes[kind] += bytes;
    for (const { seconds, latency, size, sources } of details) {
      for (const [, calls] of latency) this.detailed[kind] = (this.detailed[kind] ?? 0) + calls;
      add(this.timed.latency, latency);
      this.timed.seconds += seconds;
      if (moves) add(this.size[kind], size);
      for (const [source, bytes] of sources) this.sources[source in this.sources ? source : "unknown"] += bytes;
    }
  }

  allCalls() {
    return total(Object.values(this.calls));
  }

  /** Of the bytes read whose source is known. */
  cacheShare() {
    const { cache, storage, direct } = this.sources;
    return cache + storage + direct > 0 ? cache / (cache + storage + direct) : null;
  }
}

/** @typedef {Map<string, number[]>} Amounts For each name, an amount in each frame. No name is "". */

/** @returns {Record<"bytes" | "calls", Amounts>} */
const noAmounts = () => ({ bytes: new Map(), calls: new Map() });

export class Summary {
  all = new Totals();
  /** @type {Map<string, {subject: Subject, totals: Totals, hasEnded: boolean}>} */
  rows = new Map();
  by = { job_id: noAmounts(), container: noAmounts() };
  /** @type {number[][]} A histogram for each frame. */
  latencies = [];
  #ended;

  /**
   * @param {Recording} recording
   * @param {Filters} filters
   */
  constructor({ frames, stuck, leftStuck, ended, liveSince }, filters) {
    this.frames = frames;
    this.liveSince = liveSince;
    this.#ended = ended;
    const passes = sieve(filters);
    for (const [index, frame] of frames.entries()) {
      this.latencies.push(empty());
      for (const activity of frame.activities.filter(passes)) {
        const { subject } = activity;
        this.all.add(activity);
        this.#row(subject).add(activity);
        add(this.latencies[index], activity.heat);
        for (const measure of MEASURES) {
          if (activity[measure] === 0) continue;
          this.#amounts(this.by.job_id[measure], subject.job_id)[index] += activity[measure];
          this.#amounts(this.by.container[measure], subject.container)[index] += activity[measure];
        }
      }
    }
    for (const all of [stuck, leftStuck]) {
      for (const { subject, seconds, isLock } of all.filter(passes)) {
        const age = all === leftStuck ? "leftStuck" : isLock ? "lockWait" : "stuck";
        for (const totals of [this.all, this.#row(subject)]) totals[age] = Math.max(totals[age], seconds);
      }
    }
  }

  /** The stuck first, and then by their greatest share of the bytes, the calls or the time, so that no kind of load is hidden. */
  ranked() {
    /** @type {(totals: Totals) => number[]} */
    const loads = (it) => [it.bytes.read + it.bytes.write, it.allCalls(), it.seconds];
    const wholes = loads(this.all);
    const rows = [...this.rows.values()].map((row) => ({ ...row, share: Math.max(...loads(row.totals).map((it, at) => it / wholes[at] || 0)) }));
    return rows.sort((a, b) => b.totals.stuck - a.totals.stuck || b.totals.leftStuck - a.totals.leftStuck || b.share - a.share);
  }

  /** @param {Subject} subject */
  #row(subject) {
    const row = this.rows.get(subject.key) ?? { subject, totals: new Totals(), hasEnded: this.#ended.has(subject.owner) };
    this.rows.set(subject.key, row);
    return row.totals;
  }

  /**
   * @param {Amounts} all
   * @param {string} name
   * @returns {number[]}
   */
  #amounts(all, name) {
    const amounts = all.get(name) ?? Array(this.frames.length).fill(0);
    all.set(name, amounts);
    return amounts;
  }
}

const MEASURES = /** @type {const} */ (["bytes", "calls"]);

/**
 * @param {Filters} filters
 * @returns {(calls: {subject: Subject, kind: Kind}) => boolean}
 */
function sieve({ job, container, mount, calls }) {
  /** @type {Map<Subject, boolean>} */
  const known = new Map();
  /** @param {Subject} it */
  const admits = (it) =>
    (!job || job === it.job_id || job === jobAndStep(it)) && (!container || container === it.container) && (!mount || tidy(mount) === tidy(it.mount));
  return ({ subject, kind }) => {
    if (!known.has(subject)) known.set(subject, admits(subject));
    return (!calls || calls === kind) && known.get(subject) === true;
  };
}

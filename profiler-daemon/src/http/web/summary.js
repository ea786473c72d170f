// The sums that the charts show, over the calls of a recording that pass the filters.

import { add, empty } from "./buckets.js";

/** @import { Activity, Kind, Recording, Subject } from "./recording.js" */

/** @typedef {Record<"job" | "container" | "mount" | "calls", string>} Filters An empty one lets all pass. */

export class Totals {
  /** @type {Record<Kind, number>} */
  calls = {};
  bytes = { read: 0, write: 0 };
  latency = empty();
  /** The time inside the calls. */
  seconds = 0;
  size = { read: empty(), write: empty() };
  /** @type {Record<string, number>} Bytes read. */
  sources = { cache: 0, storage: 0, direct: 0, unknown: 0 };
  /** The age of the oldest call that has not returned and does not wait for a lock, or 0. */
  stuck = 0;
  /** The age of the oldest that does, or 0. */
  lockWait = 0;

  /** @param {Activity} activity */
  add({ kind, calls, seconds, bytes, latency, size, sources }) {
    this.calls[kind] = (this.calls[kind] ?? 0) + calls;
    add(this.latency, latency);
    this.seconds += seconds;
    if (kind === "read" || kind === "write") {
      this.bytes[kind] += bytes;
      add(this.size[kind], size);
    }
    for (const [source, bytes] of sources) this.sources[source in this.sources ? source : "unknown"] += bytes;
  }

  /** Of the bytes read whose source is known. */
  cacheShare() {
    const { cache, storage, direct } = this.sources;
    return cache + storage + direct > 0 ? cache / (cache + storage + direct) : null;
  }
}

/** @typedef {Map<string, number[]>} Amounts For each name, an amount in each frame. No name is "". */

export class Summary {
  all = new Totals();
  /** @type {Map<string, {subject: Subject, totals: Totals}>} */
  rows = new Map();
  /** @type {Amounts} */
  byJob = new Map();
  /** @type {Amounts} */
  byContainer = new Map();
  /** @type {number[][]} A histogram for each frame. */
  latencies = [];

  /**
   * @param {Recording} recording
   * @param {Filters} filters
   */
  constructor({ frames, stuck }, filters) {
    this.frames = frames;
    /** @type {"bytes" | "calls"} What the amounts are. Only reads and writes move bytes. */
    this.measure = ["", "read", "write"].includes(filters.calls) ? "bytes" : "calls";

    for (const [index, frame] of frames.entries()) {
      this.latencies.push(empty());
      for (const activity of frame.activities.filter((it) => passes(it, filters))) {
        const { subject } = activity;
        this.all.add(activity);
        this.#row(subject).add(activity);
        add(this.latencies[index], activity.latency);
        if (activity[this.measure] > 0) {
          this.#amounts(this.byJob, subject.job_id)[index] += activity[this.measure];
          this.#amounts(this.byContainer, subject.container)[index] += activity[this.measure];
        }
      }
    }
    for (const { subject, seconds, isLock } of stuck.filter((it) => passes(it, filters))) {
      const age = isLock ? "lockWait" : "stuck";
      for (const totals of [this.all, this.#row(subject)]) totals[age] = Math.max(totals[age], seconds);
    }
  }

  /** @param {Subject} subject */
  #row(subject) {
    const row = this.rows.get(subject.key) ?? { subject, totals: new Totals() };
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

/**
 * @param {{subject: Subject, kind: Kind}} calls
 * @param {Filters} filters
 */
function passes({ subject, kind }, { job, container, mount, calls }) {
  return (
    (!job || job === subject.job_id) &&
    (!container || container === subject.container) &&
    (!mount || mount === subject.mount) &&
    (!calls || calls === kind)
  );
}

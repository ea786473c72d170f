// The page's arithmetic, for what a browser test would take minutes to reach. `.ci/web/check.sh` runs it.

import assert from "node:assert/strict";
import test from "node:test";

import { empty, extent, quantile } from "../../src/http/web/buckets.js";
import { Recording } from "../../src/http/web/recording.js";
import { View } from "../../src/http/web/shared/view.js";
import { Summary } from "../../src/http/web/summary.js";
import { Timeline } from "../../src/http/web/timeline.js";

const ALL = { job: "", container: "", mount: "", calls: "" };

/**
 * A sample in which a container has made `calls` cached reads of 4 KiB so far.
 * @param {number} time
 * @param {number} calls
 */
function reading(time, calls, { started = 0, elapsed = time - started, id = 1, container = "a" } = {}) {
  const histogram = Object.assign(empty(), { 12: calls });
  const bytes = 4096 * calls;
  const read = { calls, ns: 5e6 * calls, bytes, bytes_by_source: { cache: bytes }, latency: histogram, size: histogram };
  const workload = { cgroup: "/", container, job_id: "" };
  const series = [{ id, workload, mount: { path: "/data" }, ops: { read }, pending: {} }];
  return { sequence: time, time, started, elapsed, interval: 1, classes: { read: "read" }, series };
}

/** @param {...ReturnType<typeof reading>} readings */
function summary(...readings) {
  const recording = new Recording();
  for (const it of readings) recording.add(it);
  return new Summary(recording, ALL);
}

/** @param {Summary} it */
const periods = (it) => it.frames.map(({ start, end }) => [start, end]);

test("only what happens after the first reading counts, and a repeated sample adds nothing", () => {
  const seen = summary(reading(10, 500), reading(12, 503), reading(12, 503), reading(13, 504));
  assert.deepEqual(periods(seen), [[10, 12], [12, 13]]);
  assert.deepEqual([...seen.by.container.bytes], [["a", [3 * 4096, 4096]]]);
  assert.deepEqual([seen.all.timed.latency[12], seen.all.size.read[12], seen.all.sources.cache], [4, 4, 4 * 4096]);
});

test("a new series counts from zero, whatever its name", () => {
  const seen = summary(reading(1, 500), reading(2, 7, { id: 2, container: "__proto__" }));
  assert.deepEqual([...seen.by.container.bytes], [["__proto__", [7 * 4096]]]);
});

test("a restart leaves a gap and keeps the row", () => {
  const restarted = { started: 3 };
  const seen = summary(reading(1, 0), reading(2, 5), reading(4, 90, restarted), reading(5, 91, restarted));
  assert.deepEqual(periods(seen), [[1, 2], [3, 4], [4, 5]]);
  assert.deepEqual([...seen.rows.values()].map(({ totals }) => totals.calls.read), [96]);
});

test("frames leave after five minutes", () => {
  const seen = summary(...Array.from({ length: 1000 }, (_, time) => reading(time, time)));
  assert.deepEqual([seen.frames[0].start, seen.all.calls.read], [699, 300]);
});

test("a clock that is stepped leaves the frames in order, each as long as it was", () => {
  const readings = [1, 2, 50, 10, 11].map((time, elapsed) => reading(time, elapsed, { elapsed }));
  assert.deepEqual(periods(summary(...readings.slice(0, 3))), [[1, 2], [49, 50]]);
  assert.deepEqual(periods(summary(...readings)), [[1, 2], [9, 10], [10, 11]]);
});

test("a quantile is interpolated, as far as the sum of the calls' times allows", () => {
  /** @type {(calls: object, seconds: number, q: number) => number} */
  const micros = (calls, seconds, q) => Math.round(1e6 * (quantile({ latency: Object.assign(empty(), calls), seconds }, q) ?? NaN));
  assert.deepEqual([micros({}, 0, 0.5), micros({ 12: 100 }, 0.6, 0.5), micros({ 31: 1 }, 9000, 0.5)], [NaN, 6144, 9e9]);
  assert.equal(micros({ 4: 21, 13: 1 }, 0.011, 0.99), 11_000 - 21 * 16);
  assert.equal(quantile(summary(reading(1, 7), reading(2, 8)).all.timed, 0.99), 0.005);
});

test("an extent covers the calls and stays among the buckets", () => {
  const of = (/** @type {object} */ calls) => extent(Object.assign(empty(), calls), 5);
  assert.deepEqual([{}, { 0: 1 }, { 10: 1 }, { 31: 1 }, { 2: 1, 20: 1 }].map(of), [[0, 5], [0, 5], [8, 13], [27, 32], [2, 21]]);
});

test("a wait for a lock is not a stuck call", () => {
  const waiting = reading(2, 0);
  waiting.series[0].pending = { lock: 300, fcntl: 5 };
  const { all } = summary(reading(1, 0), waiting);
  assert.deepEqual([all.stuck, all.lockWait], [5, 300]);
});

/**
 * What the history has of container `a` as the page opens: 10 reads in each of these steps of 2 s.
 * @param {ReturnType<typeof reading>} now
 * @param {number[]} steps
 */
function begun(now, steps, { gaps = [], ...row } = {}) {
  const counts = { read: Object.fromEntries(steps.map((at) => [at, [10, 40_960, 50e6]])) };
  const { workload, mount } = reading(0, 0).series[0];
  const recording = new Recording();
  recording.begin({ ...now, step: 2, steps: 150, gaps, earlier: [{ workload, mount, ended: false, counts, left_stuck: {}, ...row }] });
  return recording;
}

test("the history's steps lead up to the first reading, from when the daemon started", () => {
  const recording = begun(reading(1000, 20, { started: 994 }), [0, 1]);
  recording.add(reading(1001, 23, { started: 994 }));
  const seen = new Summary(recording, ALL);
  assert.deepEqual(periods(seen), [[994, 996], [996, 998], [998, 1000], [1000, 1001]]);
  assert.deepEqual([...seen.by.container.calls], [["a", [0, 10, 10, 3]]]);
  assert.deepEqual([seen.latencies[1][12], seen.all.size.read[12]], [10, 23]);
});

test("the histograms of a series with older calls are not taken for those of the last minutes", () => {
  const { all } = new Summary(begun(reading(1000, 21), [0, 1]), ALL);
  assert.deepEqual([all.calls.read, all.size.read[12], all.cacheShare()], [20, 0, null]);
});

test("a restart before the page was opened is a gap, and what was stuck then is told of", () => {
  const gaps = [{ start: 990, end: 996, restart: true }];
  const recording = begun({ ...reading(1000, 0, { started: 996 }), series: [] }, [5], { gaps, left_stuck: { read: 40 } });
  const seen = new Summary(recording, ALL);
  assert.deepEqual([periods(seen), recording.restarted, seen.all.leftStuck], [[[988, 990], [996, 998], [998, 1000]], 996, 40]);
  const { times, places, axis } = new Timeline(seen.frames);
  assert.deepEqual([times.map((it) => (it + axis.epoch) / 1e6), places], [[988, 990, 996, 998, 1000], [0, null, 1, 2, null]]);
});

test("a call that was stuck at a restart is told of until its workload ends", () => {
  const recording = new Recording();
  const [hung, ended] = [reading(1, 0), reading(1001, 0, { started: 2 })];
  [hung.series[0].pending, ended.series[0].ended] = [{ read: 9, lock: 50 }, true];
  const ages = [hung, reading(3, 0, { started: 2 }), reading(1000, 0, { started: 2 }), ended].map((it) => {
    recording.add(it);
    return [new Summary(recording, ALL).all.leftStuck, recording.restarted];
  });
  assert.deepEqual(ages, [[0, null], [9, 2], [9, 2], [0, null]]);
});

test("a sample whose two clocks differ a little leaves no gap and costs no frame", () => {
  const seen = summary(reading(1, 0), reading(2, 1), reading(3, 2, { elapsed: 3.25 }));
  assert.deepEqual(periods(seen), [[1, 1.75], [1.75, 3]]);
});

test("a zoomed view stays on its times of day as the axis moves on, and a whole one stays whole", () => {
  const [whole, zoomed] = [0, 1].map(() => new View({ length: 1000, phases: [], epoch: 0 }));
  zoomed.show(500, 700);
  for (const it of [whole, zoomed]) it.advance({ length: 1100, phases: [], epoch: 200 });
  assert.deepEqual([whole.from, whole.to, zoomed.from, zoomed.to], [0, 1100, 300, 500]);
});

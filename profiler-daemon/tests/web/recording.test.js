// The page's arithmetic, for what a browser test would take minutes to reach. `.ci/web/check.sh` runs it.

import assert from "node:assert/strict";
import test from "node:test";

import { empty, extent, quantile } from "../../src/http/web/buckets.js";
import * as format from "../../src/http/web/format.js";
import { Recording } from "../../src/http/web/recording.js";
import { Summary } from "../../src/http/web/summary.js";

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
  assert.deepEqual([...seen.byContainer], [["a", [3 * 4096, 4096]]]);
  assert.deepEqual([seen.all.latency[12], seen.all.size.read[12], seen.all.sources.cache], [4, 4, 4 * 4096]);
});

test("a new series counts from zero, whatever its name", () => {
  const seen = summary(reading(1, 500), reading(2, 7, { id: 2, container: "__proto__" }));
  assert.deepEqual([...seen.byContainer], [["__proto__", [7 * 4096]]]);
});

test("a restart leaves a gap and keeps the row", () => {
  const restarted = { started: 3 };
  const seen = summary(reading(1, 0), reading(2, 5), reading(4, 90, restarted), reading(5, 91, restarted));
  assert.deepEqual(periods(seen), [[1, 2], [4, 5]]);
  assert.deepEqual([...seen.rows.values()].map(({ totals }) => totals.calls.read), [6]);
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
  assert.equal(quantile(summary(reading(1, 7), reading(2, 8)).all, 0.99), 0.005);
});

test("an extent covers the calls and stays among the buckets", () => {
  const of = (/** @type {object} */ calls) => extent(Object.assign(empty(), calls), 5);
  assert.deepEqual([{}, { 0: 1 }, { 10: 1 }, { 31: 1 }, { 2: 1, 20: 1 }].map(of), [[0, 5], [0, 5], [8, 13], [27, 32], [2, 21]]);
});

test("numbers have three digits and a unit", () => {
  assert.deepEqual([999, 1000, 1572864].map(format.bytes), ["999 B", "0.98 KiB", "1.50 MiB"]);
  assert.deepEqual([0.5, 7, 12345].map(format.count), ["0.50", "7", "12.3k"]);
  assert.deepEqual([2e-6, 0.9996, 1200].map(format.duration), ["2.00 µs", "1.00 s", "20.0 min"]);
  const all = (/** @type {number} */ value) => [format.bytes, format.count, format.percent].map((show) => show(value));
  assert.deepEqual([all(-1e-9), all(1e-9)], [["0 B", "0.00", "0%"], ["<1 B", "<0.01", "<1%"]]);
  assert.deepEqual([0, 0.001, 0.999, 1].map(format.percent), ["0%", "<1%", ">99%", "100%"]);
  assert.deepEqual(["100 B", "10.0 KiB", "1.50k", "1.05 s"].map(format.brief), ["100 B", "10 KiB", "1.5k", "1.05 s"]);
});

test("a wait for a lock is not a stuck call", () => {
  const waiting = reading(2, 0);
  waiting.series[0].pending = { lock: 300, fcntl: 5 };
  const { all } = summary(reading(1, 0), waiting);
  assert.deepEqual([all.stuck, all.lockWait], [5, 300]);
});

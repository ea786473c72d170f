// The live page's names and labels.

import assert from "node:assert/strict";
import test from "node:test";

import { sizeLabel } from "../../src/http/web/bars.js";
import { percent, shortened, tidy } from "../../src/http/web/names.js";
import { clockTicks } from "../../src/http/web/shared/format.js";

test("each power of two has a size of its own", () => {
  const labels = [0, 1, 17, 31].map((bucket) => sizeLabel(bucket).join(""));
  assert.deepEqual(labels, ["up to 1 B", "2 B", "over 64 KiB, up to 128 KiB", "over 1 GiB"]);
});

test("a mount is the same however its slashes are typed", () => {
  const typed = ["/scratch/", " //scratch/./a/. ", "/", "//", "container:/", "container:/tmp/", "/a/.b", ""];
  assert.deepEqual(typed.map(tidy), ["/scratch", "/scratch/a", "/", "/", "container:/", "container:/tmp", "/a/.b", ""]);
});

test("long names stay apart wherever they differ", () => {
  const long = "x".repeat(40);
  const names = [`${long}1`, `${long}2`, `${long}1${long}`, `${long}2${long}`];
  const short = shortened(names);
  assert.deepEqual([new Set(short).size, short[0].length], [4, 34]);
});

test("only none is 0%, and only all is 100%", () => {
  assert.deepEqual([0, 0.001, 0.999, 1].map(percent), ["0%", "<1%", ">99%", "100%"]);
});

test("ticks are at round times of day, and at least a second apart", () => {
  const epoch = new Date(2026, 0, 1, 12, 0, 20).getTime() * 1000;
  const ticks = (/** @type {number} */ seconds) => clockTicks(0, seconds * 1e6, 3, epoch).map((it) => [it.time / 1e6, it.label]);
  assert.deepEqual([ticks(150), ticks(1)], [[[40, "12:01:00"], [100, "12:02:00"]], [[0, "12:00:20"], [1, "12:00:21"]]]);
});

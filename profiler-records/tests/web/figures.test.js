// The arithmetic of a report's page. `.ci/web/check.sh` runs it.

import assert from "node:assert/strict";
import test from "node:test";

import { elapsed, figure, powerTicks, timeTicks, valueTicks } from "../../src/analysis/page/format.js";
import { View } from "../../src/analysis/page/view.js";

/** Numbers from 0 to 1, the same in every run. */
function* seeded(count) {
  for (let state = 1; count-- > 0; ) yield (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

test("a cell's figure is read with its unit and its sign", () => {
  for (const rising of [
    ["-1.20 s (-40%)", "-3.00 ms", "0.00 us", "<0.01 us", "999 us", ">=1.00 ms", "90.5 s to 1 s", "20.3 min", "2.50 h", "3.00 d"],
    ["0 B", "999 B", "0.98 KiB", ">=200 MiB gross", "1.00 GiB", "16.0 EiB"],
    ["0.50", "~7", "999", "1.00k", "41200", "1.20M"],
    ["0%", "<1%", "1%", ">99%", "100%"],
    ["720 J", "0.30 Wh", "999 Wh", "1.20 kWh"],
  ]) {
    rising.slice(1).forEach((text, at) => assert.ok(figure(rising[at]) < figure(text), text));
  }
  assert.ok(["-", "", "none"].map(figure).every(Number.isNaN));
});

test("the ticks of any stretch differ, and say their times", () => {
  const seconds = (label) => label.split(":").reduce((sum, it) => 60 * sum + parseFloat(it), 0);
  const shares = [...seeded(4000)];
  while (shares.length) {
    const [from, span] = [10 ** (13 * shares.pop()), 20 * 10 ** (12 * shares.pop())];
    const ticks = timeTicks(from, from + span, 8);
    assert.ok(ticks.length >= 2 && ticks.length <= 9 && new Set(ticks.map((it) => it.label)).size === ticks.length, `${from} ${span}`);
    for (const { time, label } of ticks) assert.equal(Math.round(seconds(label) * 1e6), time);
  }
  assert.equal(elapsed(179_999_900, 1000), "0:03:00.000");
});

test("an axis reaches its greatest value in a few steps", () => {
  for (const share of seeded(500)) {
    const most = 10 ** (18 * share - 6);
    for (const ticks of [valueTicks(most, "bandwidth"), valueTicks(most, "count"), powerTicks(1e-7, most), powerTicks(most, most)]) {
      assert.ok(ticks[0] < most && ticks.at(-1) >= most && ticks.length <= 6, `${most}: ${ticks}`);
    }
  }
});

test("a view stays within its axis, and keeps the time that it zooms around in its place", () => {
  const view = new View({ length: 1000, phases: [] });
  view.zoom(4, 200);
  assert.deepEqual([view.from, view.to], [150, 400]);
  view.pan(-5);
  assert.deepEqual([view.from, view.to], [0, 250]);
  view.zoom(1 / 100);
  assert.deepEqual([view.from, view.to], [0, 1000]);
});

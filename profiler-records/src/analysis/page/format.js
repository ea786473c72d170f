// Figures as text and back, and the ticks of axes. Times on an axis are in microseconds.

/** @typedef {keyof typeof UNITS} Unit */

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @type {(step: number, names: string[]) => [string, number][]} */
const ladder = (step, names) => names.map((name, power) => [name, step ** power]);

/** The names of each unit's multiples, from the least, with their sizes. */
const UNITS = {
  bytes: ladder(1024, SIZES.map((it) => ` ${it}`)),
  bandwidth: ladder(1024, SIZES.map((it) => ` ${it}/s`)),
  count: ladder(1000, PREFIXES),
  rate: ladder(1000, PREFIXES.map((it) => `${it}/s`)),
  load: ladder(1000, PREFIXES.map((it) => `${it} s/s`)),
  watts: ladder(1000, [" W", " kW", " MW"]),
  seconds: Object.entries({ " ns": 1e-9, " us": 1e-6, " ms": 1e-3, " s": 1, " min": 60, " h": 3600, " d": 86_400 }),
};
const WORTH = new Map([...Object.values(UNITS).flat(), [" Wh", 3600], [" kWh", 3.6e6]]);

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function show(value, unit) {
  const all = UNITS[unit];
  const [name, size] = all.find(([, size], at) => value / size < 999.5 || value < all[at + 1]?.[1] * 0.9995) ?? all[all.length - 1];
  return Number((value / size).toPrecision(value / size < 999.5 ? 3 : 4)) + name;
}

/**
 * The first figure in a table's cell, such as `>=1.50 MiB` or `-20.0 ms (-4%)`. NaN if it has none.
 * @param {string} text
 */
export function figure(text) {
  const [, bound, digits, unit] = /(<?)([-+]?\d+(?:\.\d+)?)( ?[a-zA-Z/]*)/.exec(text) ?? [];
  return Number(digits) * (WORTH.get(unit) ?? 1) * (bound ? 0.5 : 1);
}

/**
 * With the digits that tell it from a time that is `precision` away.
 * @param {number} time
 * @param {number} precision
 */
export function elapsed(time, precision) {
  const decimals = Math.min(Math.max(6 - Math.floor(Math.log10(precision)), 0), 6);
  const [whole, fraction] = (time / 1e6).toFixed(decimals).split(".");
  const [seconds, tail] = [Number(whole), fraction ? `.${fraction}` : ""];
  if (seconds < 120 && precision < 30e6) return `${seconds}${tail} s`;
  const padded = [(seconds / 60) % 60, seconds % 60].map((it) => String(Math.floor(it)).padStart(2, "0"));
  return `${Math.floor(seconds / 3600)}:${padded.join(":")}${tail}`;
}

/**
 * The time of day where the browser is.
 * @param {number} time Since 1970.
 */
export function timeOfDay(time) {
  return new Date(time / 1000).toTimeString().slice(0, 8);
}

/** @type {(least: number) => number} */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
}

const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].map((it) => it * 1e6);
const DAY = 86_400e6;

/**
 * Round times with their labels, which all differ.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function timeTicks(from, to, most) {
  const least = Math.max((to - from) / most, 1);
  const step = least <= 10e6 ? roundStep(least) : (CLOCK_STEPS.find((it) => it >= least) ?? DAY * roundStep(least / DAY));
  const first = Math.ceil(from / step);
  const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
  return times.map((time) => ({ time, label: elapsed(time, step) }));
}

/**
 * The same for an axis that begins at `epoch`, at round times of day.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @param {number} epoch
 */
export function clockTicks(from, to, most, epoch) {
  const local = epoch - new Date(epoch / 1000).getTimezoneOffset() * 60e6;
  const all = timeTicks(local + from, local + to, Math.min(most, (to - from) / 1e6));
  return all.map(({ time }) => ({ time: time - local, label: timeOfDay(time - local + epoch) }));
}

/**
 * Round values from 0, of which the last is at least `most`.
 * @param {number} most
 * @param {Unit} unit
 */
export function valueTicks(most, unit) {
  const size = UNITS[unit].findLast(([, size]) => size <= most)?.[1] ?? 1;
  const step = size * roundStep(most / size / 4);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step);
}

/**
 * Powers of ten, from below `least` to at least `most`.
 * @param {number} least
 * @param {number} most
 */
export function powerTicks(least, most) {
  const [low, high] = [Math.ceil(Math.log10(least)) - 1, Math.ceil(Math.log10(most))];
  const step = Math.ceil((high - low) / 5);
  const count = Math.ceil((high - low) / step);
  return Array.from({ length: count + 1 }, (_, at) => 10 ** (high - (count - at) * step));
}

// Numbers and names for people. Numbers have three digits and a unit, as in `iolens top`.

const BYTES = [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"];

/** @param {number} value */
export function bytes(value) {
  return value < 999.5 ? `${fixed(value, 0)} B` : scaled(value, 1024, BYTES);
}

/** @param {number} value */
export function count(value) {
  const whole = value < 999.5 && (value >= 10 || Number.isInteger(value));
  return whole ? fixed(value, 0) : scaled(value, 1000, ["", "k", "M", "G", "T", "P", "E"]);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 999.5) return scaled(seconds * 1e6, 1000, [" µs", " ms", " s"]);
  return seconds < 3600 ? `${threeDigits(seconds / 60)} min` : `${threeDigits(seconds / 3600)} h`;
}

/**
 * Only none is `0%`, and only all is `100%`.
 * @param {number} share
 */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${fixed(share * 100, 0)}%`;
}

/**
 * A formatted number without the zeros that end its fraction, for an axis.
 * @param {string} text
 */
export function brief(text) {
  return text.replace(/\.\d+/, (fraction) => fraction.replace(/\.?0+$/, ""));
}

/** @param {number} time In seconds since 1970. */
export function clock(time) {
  return new Date(time * 1000).toTimeString().slice(0, 8);
}

/**
 * Spells out the characters that would not show, or that would reorder the text around them.
 * @param {string} name
 */
export function visible(name) {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return threeDigits(value) + units[unit];
}

/** @param {number} value */
function threeDigits(value) {
  return fixed(value, Number(value < 99.95) + Number(value < 9.995));
}

/**
 * Only none reads as zero, and that has no sign.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const least = 0.1 ** decimals;
  return value > 0 && value < least * 0.51 ? `<${least.toFixed(decimals)}` : Math.max(0, value).toFixed(decimals);
}

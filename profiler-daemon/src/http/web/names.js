// Names that users chose, and the other text that the shared modules do not make.

/** @import { Subject } from "./recording.js" */

/** A longer name loses its middle in a menu or a legend. */
const SHORT = 34;

/**
 * Spells out the characters that would not show, or that would reorder the text around them.
 * @param {string} name
 */
export function visible(name) {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/**
 * Short forms of these names. One that would look like another stays whole.
 * @param {string[]} names
 */
export function shortened(names) {
  const short = names.map((name) => {
    const letters = [...visible(name)];
    return (letters.length > SHORT ? [...letters.slice(0, 11), "…", ...letters.slice(12 - SHORT)] : letters).join("");
  });
  const counts = new Map();
  for (const it of short) counts.set(it, (counts.get(it) ?? 0) + 1);
  return short.map((it, at) => (counts.get(it) > 1 ? visible(names[at]) : it));
}

/** @param {Subject} subject */
export function jobAndStep({ job_id, step }) {
  return job_id && step ? `${job_id}.${step}` : job_id;
}

/**
 * A mount's path without a final slash, doubled slashes or dots.
 * @param {string} path
 */
export function tidy(path) {
  return path.trim().replace(/\/(\.?\/)*(\.$)?/g, "/").replace(/([^:])\/$/, "$1");
}

/**
 * Only none is `0%`, and only all is `100%`.
 * @param {number} share
 */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

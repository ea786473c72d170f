// Histograms, with the buckets of docs/metrics.md.

export const BUCKETS = 32;

/** @typedef {[bucket: number, calls: number][]} Sparse The buckets that hold calls. */

/** @returns {number[]} */
export function empty() {
  return Array(BUCKETS).fill(0);
}

/**
 * @param {number[]} [now]
 * @param {number[]} [before]
 * @returns {Sparse}
 */
export function growth(now = [], before = []) {
  return now.flatMap((calls, bucket) => {
    const more = calls - (before[bucket] ?? 0);
    return more > 0 ? [/** @type {[number, number]} */ ([bucket, more])] : [];
  });
}

/**
 * @param {number[]} sum
 * @param {Sparse} more
 */
export function add(sum, more) {
  for (const [bucket, calls] of more) sum[bucket] += calls;
}

/** @param {number[]} values */
export function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/**
 * The first bucket that holds a call and the one after the last, widened to at least `least` buckets.
 * @param {number[]} histogram
 * @param {number} least
 * @returns {[number, number]}
 */
export function extent(histogram, least) {
  const first = Math.max(0, histogram.findIndex(Boolean));
  const used = histogram.findLastIndex(Boolean) + 1 - first;
  const width = Math.max(used, least);
  const start = Math.min(Math.max(0, first - Math.floor((width - used) / 2)), BUCKETS - width);
  return [start, start + width];
}

/**
 * The seconds at which a latency bucket begins.
 * @param {number} bucket
 */
export function latencyStart(bucket) {
  return bucket === 0 ? 0 : 2 ** bucket / 1e6;
}

/** @param {number} seconds */
export function latencyBucket(seconds) {
  return Math.min(Math.max(Math.floor(Math.log2(seconds * 1e6)), 0), BUCKETS - 1);
}

/**
 * The seconds within which the share `q` of the calls ended, estimated as `iolens top` does: a bucket's
 * calls are taken to be evenly spread, as far as the sum of all their times allows that.
 * @param {{latency: number[], seconds: number}} all
 * @param {number} q
 */
export function quantile({ latency, seconds }, q) {
  const latencyEnd = (/** @type {number} */ bucket) => (bucket === BUCKETS - 1 ? Infinity : latencyStart(bucket + 1));
  let rank = q * total(latency);
  for (const [bucket, calls] of latency.entries()) {
    if (calls > 0 && calls >= rank) {
      const [start, end] = [latencyStart(bucket), latencyEnd(bucket)];
      const guess = end === Infinity ? start : start + ((end - start) * rank) / calls;
      const left = (/** @type {(bucket: number) => number} */ edge) =>
        seconds - total(latency.map((others, at) => (others > 0 && at !== bucket ? others * edge(at) : 0)));
      const place = Math.max(1, Math.ceil(rank));
      const most = (left(latencyStart) - (place - 1) * start) / (calls - place + 1);
      const least = (left(latencyEnd) - (calls > place ? (calls - place) * end : 0)) / place;
      return Math.max(start, Math.min(Math.max(guess, least), most, end));
    }
    rank -= calls;
  }
  return null;
}

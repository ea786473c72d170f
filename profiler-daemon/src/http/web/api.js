// The daemon's JSON API, as docs/api.md describes it.

/**
 * @typedef {object} Counts
 * @property {number} calls
 * @property {number} ns
 * @property {number[]} latency
 * @property {number} [bytes]
 * @property {Record<string, number>} [bytes_by_source]
 * @property {number[]} [size]
 */

/**
 * @typedef {object} Series
 * @property {number} id
 * @property {Record<"cgroup" | "container" | "job_id" | "step" | "unit" | "user", string>} workload
 * @property {{path: string, fstype: string}} mount
 * @property {boolean} ended
 * @property {Record<string, Counts>} ops
 * @property {Record<string, number>} pending
 */

/**
 * @typedef {Record<"sequence" | "time" | "started" | "elapsed" | "interval", number>} Sample
 * @typedef {Sample & {classes: Record<string, string>, series: Series[]}} Reading
 */

/**
 * @typedef {Pick<Series, "workload" | "mount" | "ended"> & {counts: Record<string, Record<string, number[]>>, left_stuck: Record<string, number>}} Earlier
 * @typedef {{start: number, end: number, restart: boolean}} Gap
 * @typedef {Reading & {step: number, steps: number, gaps: Gap[], earlier: Earlier[]}} Recent
 */

const TIMEOUT_MS = 30_000;
const TOKEN_KEY = "iolens-token";

/** The daemon wants a credential, or another one. */
export class Unauthorized extends Error {}

/** @type {string | null} */
let token = withStorage((storage) => storage.getItem(TOKEN_KEY));

/**
 * A browser that blocks cookies refuses storage too. The token then lasts until a reload.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export function hasToken() {
  return token !== null;
}

/** @param {string | null} value */
export function setToken(value) {
  token = value;
  withStorage((storage) => (value === null ? storage.removeItem(TOKEN_KEY) : storage.setItem(TOKEN_KEY, value)));
}

/** @type {() => Promise<Reading>} */
export const series = () => read("series");

/** @type {() => Promise<Recent>} */
export const recent = () => read("recent");

/** @param {string} name */
async function read(name) {
  // Relative, so that the page also works below a proxy's prefix.
  const response = await fetch(`api/v1/${name}`, {
    headers: token === null ? {} : { Authorization: `Bearer ${token}` },
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("the daemon does not answer");
  });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw new Error(`status ${response.status}, ${(await response.text()).trim().slice(0, 200)}`);
  return response.json();
}

// The stretch of time that a page's charts show, and the moment that they read out.
// Times are in microseconds from the start.

/**
 * @typedef {object} Axis
 * @property {number} length
 * @property {[number, string][]} phases Each lasts from its time to the next's.
 * @property {number} [epoch] When it begins, since 1970. With that it is labelled in times of day.
 */

/** A view is no shorter than this, so that its ticks are whole microseconds. */
const SHORTEST_VIEW = 20;

/**
 * The place of the last of these rising times that is no later than `time`, or -1.
 * @param {number[]} times
 * @param {number} time
 */
export function indexAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** It sends `zoom` when its stretch changes, and `point` when that or its moment does. */
export class View extends EventTarget {
  from = 0;
  /** @type {number | undefined} */
  moment;
  /** @type {[number, number] | undefined} What a link led to, or what is being dragged over. */
  marked;

  /** @param {Axis} axis */
  constructor({ length, phases, epoch }) {
    super();
    this.to = this.length = Math.max(length, 1);
    this.marks = phases.map(([time]) => time);
    this.names = phases.map(([, name]) => name);
    this.epoch = epoch;
  }

  /**
   * Goes on with a later axis. A zoomed view keeps its times of day, and the moment its place on the screen.
   * @param {Axis} axis
   */
  advance({ length, phases, epoch }) {
    const [isWhole, shift] = [this.span >= this.length, (epoch ?? 0) - (this.epoch ?? 0)];
    const share = this.moment === undefined ? undefined : this.shareOf(this.moment);
    [this.length, this.epoch] = [Math.max(length, 1), epoch];
    [this.marks, this.names] = [phases.map(([time]) => time), phases.map(([, name]) => name)];
    this.marked &&= [this.marked[0] - shift, this.marked[1] - shift];
    this.show(isWhole ? 0 : this.from - shift, isWhole ? this.length : this.to - shift);
    if (share !== undefined) this.point(this.timeAt(share));
  }

  get span() {
    return this.to - this.from;
  }

  /**
   * Where a time is, from 0 to 1 if it is in view.
   * @param {number} time
   */
  shareOf(time) {
    return (time - this.from) / this.span;
  }

  /** @param {number} share */
  timeAt(share) {
    return this.from + Math.min(Math.max(share, 0), 1) * this.span;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const span = Math.min(Math.max(to - from, SHORTEST_VIEW), this.length);
    this.from = Math.min(Math.max((from + to - span) / 2, 0), this.length - span);
    this.to = this.from + span;
    this.redraw();
  }

  redraw() {
    this.dispatchEvent(new Event("zoom"));
    this.point(this.moment);
  }

  /**
   * Marks a stretch, and shows it with a little on either side.
   * @param {number} from
   * @param {number} to
   */
  visit(from, to) {
    const margin = Math.max((to - from) / 4, 500);
    this.marked = to - from < 0.98 * this.length ? [from, to] : undefined;
    this.moment = undefined;
    this.show(Math.max(from - margin, 0), Math.min(to + margin, this.length));
  }

  reset() {
    this.marked = undefined;
    this.show(0, this.length);
  }

  /**
   * @param {number} factor Over 1 to zoom in.
   * @param {number} around The time that stays in its place.
   */
  zoom(factor, around = this.moment ?? this.timeAt(0.5)) {
    const span = Math.max(this.span / factor, SHORTEST_VIEW);
    const from = around - this.shareOf(around) * span;
    this.show(from, from + span);
  }

  /** @param {number} share Of what is in view. */
  pan(share) {
    this.show(this.from + share * this.span, this.to + share * this.span);
  }

  /** @param {number | undefined} moment */
  point(moment) {
    this.moment = moment !== undefined && moment >= this.from && moment <= this.to ? moment : undefined;
    this.dispatchEvent(new Event("point"));
  }

  /** The phases in view, cut to it. */
  phases() {
    const all = [];
    for (let at = Math.max(indexAt(this.marks, this.from), 0); this.marks[at] < this.to; at++) {
      const [from, to] = [this.marks[at], this.marks[at + 1] ?? this.length];
      const [left, right] = [Math.max(this.shareOf(from), 0), Math.min(this.shareOf(to), 1)];
      all.push({ name: this.names[at], from, to, left, width: right - left, isOdd: at % 2 === 1 });
    }
    return all;
  }
}

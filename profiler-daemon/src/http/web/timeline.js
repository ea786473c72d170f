// A recording's frames on the shared charts' axis, which is in microseconds from its start.

import { KEPT_SECONDS } from "./recording.js";

/** @import { Frame } from "./recording.js" */

const SHORTEST_SECONDS = 30;

export class Timeline {
  /** @type {number[]} Where each frame or gap begins. */
  times = [];
  /** @type {(number | null)[]} The frame that begins at each of those times. */
  places = [];
  /** @type {import("./shared/view.js").Axis} Its gaps are phases, so they are shaded and named. */
  axis;

  /** @param {Frame[]} frames */
  constructor(frames) {
    const [start, end] = [frames.at(0)?.start ?? 0, frames.at(-1)?.end ?? 0];
    const seconds = Math.min(Math.max(end - start, SHORTEST_SECONDS), KEPT_SECONDS);
    const epoch = Math.round((end - seconds) * 1e6);
    /** @type {(time: number) => number} */
    const own = (time) => Math.round(time * 1e6) - epoch;
    this.axis = { epoch, length: own(end), phases: [[0, ""]] };
    for (const [at, frame] of frames.entries()) {
      this.#mark(own(frame.start), at);
      const next = frames[at + 1];
      if (next?.start === frame.end) continue;
      this.#mark(own(frame.end), null);
      if (next) this.axis.phases.push([own(frame.end), "a gap"], [own(next.start), ""]);
    }
  }

  /**
   * @param {number} time
   * @param {number | null} place
   */
  #mark(time, place) {
    this.times.push(time);
    this.places.push(place);
  }
}

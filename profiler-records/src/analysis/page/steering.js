// Moves a view by mouse, touch and keyboard.

import { indexAt } from "./view.js";

/** @typedef {import("./view.js").View} View */

/** A pointer that moves fewer pixels has only clicked. */
const LEAST_DRAG = 5;

export const STEERING_HELP = "Drag across a chart or pinch it to zoom, or click a phase. Keys: + − 0 ← →, and Shift with ← → to read each point.";

/**
 * @param {HTMLElement} area As wide as the view.
 * @param {View} view
 * @param {number[]} changes The rising times that the keys read out at.
 */
export function steer(area, view, changes) {
  /** @type {(event: MouseEvent) => number} */
  const shareOf = ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    return (clientX - left) / width;
  };
  /** @type {Map<number, {time: number, share: number, x: number}>} Where in time each pointer came down, and where it is. */
  const held = new Map();
  let hasMoved = false;

  area.tabIndex = 0;
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const share = shareOf(event);
    hasMoved &&= held.size > 0;
    held.set(event.pointerId, { time: view.timeAt(share), share, x: event.clientX });
    area.setPointerCapture(event.pointerId);
    view.point(view.timeAt(share));
  });
  area.addEventListener("pointermove", (event) => {
    const [own, share] = [held.get(event.pointerId), shareOf(event)];
    if (!own) return view.point(view.timeAt(share));
    own.share = share;
    hasMoved ||= Math.abs(event.clientX - own.x) >= LEAST_DRAG;
    if (!hasMoved) return;
    if (event.pointerType === "touch" && (held.size > 1 || view.span < view.length)) return follow(view, [...held.values()]);
    const time = view.timeAt(share);
    if (event.pointerType !== "touch") view.marked = [Math.min(own.time, time), Math.max(own.time, time)];
    view.point(time);
  });
  area.addEventListener("pointerup", (event) => {
    if (!held.delete(event.pointerId) || !hasMoved || event.pointerType === "touch" || !view.marked) return;
    const [from, to] = view.marked;
    view.marked = undefined;
    view.show(from, to);
  });
  area.addEventListener("pointercancel", (event) => held.delete(event.pointerId));
  area.addEventListener("pointerleave", (event) => event.pointerType === "touch" || view.point(undefined));
  area.addEventListener("dblclick", () => view.reset());
  area.addEventListener("wheel", (event) => {
    // A touchpad's pinch comes as this too. The wheel alone scrolls the page.
    if (!event.ctrlKey) return;
    event.preventDefault();
    view.zoom(2 ** Math.min(Math.max(-event.deltaY / 100, -1), 1), view.timeAt(shareOf(event)));
  }, { passive: false });
  area.addEventListener("keydown", (event) => {
    /** @type {(sign: number) => void} */
    const move = (sign) => (event.shiftKey ? readNext(view, changes, sign) : view.pan(sign / 4));
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      "+": () => view.zoom(2),
      "=": () => view.zoom(2),
      "-": () => view.zoom(1 / 2),
      0: () => view.reset(),
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
    };
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}

/**
 * Keeps the time that each finger came down on under it.
 * @param {View} view
 * @param {{time: number, share: number}[]} fingers
 */
function follow(view, [first, second]) {
  const span = second ? (second.time - first.time) / (second.share - first.share) : view.span;
  const from = first.time - first.share * span;
  if (span > 0 && span < Infinity) view.show(from, from + span);
}

/**
 * @param {View} view
 * @param {number[]} changes
 * @param {number} sign
 */
function readNext(view, changes, sign) {
  const at = view.moment === undefined ? Math.max(indexAt(changes, view.from), 0) : indexAt(changes, view.moment) + sign;
  const [from, to] = [changes[at], changes[at + 1]];
  if (from === undefined || to === undefined) return;
  const isInView = to > view.from && from < view.to;
  const middle = isInView ? (Math.max(from, view.from) + Math.min(to, view.to)) / 2 : (from + to) / 2;
  if (!isInView) view.pan(view.shareOf(middle) - 0.5);
  view.point(middle);
}

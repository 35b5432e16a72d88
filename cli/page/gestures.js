// Pans and zooms the graph by mouse, touch and keys.

import { canvas, pan, zoom } from "./view.js";

/** @typedef {{x: number, y: number}} Point */

export const ZOOM_STEP = 1.4;
const PAN_STEP = 80;
/** A press that moves further than this many pixels is no click. */
const SLACK = 5;

/** @type {Map<number, Point>} */
const pointers = new Map();
/** @type {{travel: number, node: ?number}} */
let press = { travel: 0, node: null };

/** @type {(one: Point, other: Point) => number} */
const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

/** @param {PointerEvent} event */
function hold(event) {
  if (event.button !== 0) return;
  const node = event.target instanceof Element ? event.target.closest(".node")?.getAttribute("data-node") : null;
  press = { travel: pointers.size > 0 ? Infinity : 0, node: node ? Number(node) : null };
  pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  canvas.setPointerCapture(event.pointerId);
}

/**
 * The graph follows the point between the pointers, and grows as two of them part.
 * @param {PointerEvent} event
 */
function drag({ pointerId, clientX, clientY }) {
  const from = pointers.get(pointerId);
  if (!from) return;
  const to = { x: clientX, y: clientY };
  const other = [...pointers.values()].find((point) => point !== from);
  pan((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
  if (other) {
    const between = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
    zoom(Math.max(1, distance(to, other)) / Math.max(1, distance(from, other)), between);
  }
  press.travel += distance(from, to);
  pointers.set(pointerId, to);
}

/** @param {WheelEvent} event */
function turn(event) {
  event.preventDefault();
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
  // A pinch on a touchpad comes as small turns with the control key.
  const pace = event.ctrlKey ? 100 : 400;
  zoom(Math.exp(-pixels / pace), { x: event.clientX, y: event.clientY });
}

/**
 * @param {(node: ?number) => void} pick Is told of a click on a model, or on the background.
 * @param {() => void} fit
 */
export function listenToGestures(pick, fit) {
  canvas.addEventListener("pointerdown", hold);
  canvas.addEventListener("pointermove", drag);
  canvas.addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("wheel", turn, { passive: false });
  canvas.addEventListener("click", () => press.travel < SLACK && pick(press.node));

  const actions = new Map([
    ["ArrowLeft", () => pan(PAN_STEP, 0)],
    ["ArrowRight", () => pan(-PAN_STEP, 0)],
    ["ArrowUp", () => pan(0, PAN_STEP)],
    ["ArrowDown", () => pan(0, -PAN_STEP)],
    ["+", () => zoom(ZOOM_STEP)],
    ["=", () => zoom(ZOOM_STEP)],
    ["-", () => zoom(1 / ZOOM_STEP)],
    ["0", fit],
  ]);
  document.addEventListener("keydown", (event) => {
    const action = actions.get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey || !(event.target instanceof Element)) return;
    const scrollsPanel = event.target.closest("#panel") && /^Arrow(Up|Down)$/.test(event.key) && !event.shiftKey;
    if (scrollsPanel || event.target.closest("#finder")) return;
    event.preventDefault();
    action();
  });
}

/** The first click of two changes what lies under the pointer, so the second would choose something else. */
export function ignoreSecondClicks() {
  let hasChosen = false;
  /** @param {MouseEvent} event */
  const sift = (event) => {
    if (event.detail <= 1) {
      hasChosen = event.target instanceof Element && event.target.closest("a, #canvas") !== null;
    } else if (hasChosen) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  document.addEventListener("click", sift, { capture: true });
}

// Which part of the graph is in sight.

import { HEIGHT } from "./arrange.js";
import { byId } from "./dom.js";

/**
 * @import {Box} from "./arrange.js"
 * @typedef {{x: number, y: number, scale: number}} View The point of the graph that is in the middle of the canvas.
 */

const MARGIN = 12;
const SMALLEST = 0.001;
/** The scales at which boxes lose their text, can just be read, and are read with ease. */
const DISTANT = 0.3;
const LEGIBLE = 0.5;
const READABLE = 0.75;
const LARGEST_FITTED = 1.1;
const LARGEST = 3;

export const canvas = byId("canvas");
const scene = byId("scene");
/** @type {View} */
let view = { x: 0, y: 0, scale: 1 };

export const currentView = () => view;

/** @param {View} next */
export function look(next) {
  view = next;
  const { x, y, scale } = view;
  const left = canvas.clientWidth / 2 - x * scale;
  const top = canvas.clientHeight / 2 - y * scale;
  scene.setAttribute("transform", `translate(${left} ${top}) scale(${scale})`);
  scene.classList.toggle("distant", scale < DISTANT);
}

/**
 * Moves the graph by so many pixels.
 * @type {(right: number, down: number) => void}
 */
export function pan(right, down) {
  look({ ...view, x: view.x - right / view.scale, y: view.y - down / view.scale });
}

/**
 * Zooms about a point of the window, or else the middle of the canvas.
 * @type {(factor: number, about?: {x: number, y: number}) => void}
 */
export function zoom(factor, about) {
  const area = canvas.getBoundingClientRect();
  const right = about ? about.x - area.x - area.width / 2 : 0;
  const down = about ? about.y - area.y - area.height / 2 : 0;
  const scale = Math.min(LARGEST, Math.max(SMALLEST, view.scale * factor));
  const shift = 1 / view.scale - 1 / scale;
  look({ x: view.x + right * shift, y: view.y + down * shift, scale });
}

/** @param {Box[]} boxes */
function boundsOf(boxes) {
  return {
    left: boxes.reduce((least, box) => Math.min(least, box.x), Infinity),
    right: boxes.reduce((most, box) => Math.max(most, box.x + box.width), -Infinity),
    top: boxes.reduce((least, box) => Math.min(least, box.y - HEIGHT / 2), Infinity),
    bottom: boxes.reduce((most, box) => Math.max(most, box.y + HEIGHT / 2), -Infinity),
  };
}

/**
 * The closest view that has all of these boxes.
 * @type {(boxes: Box[]) => View}
 */
export function viewOf(boxes) {
  if (boxes.length === 0) return view;
  const { left, right, top, bottom } = boundsOf(boxes);
  const across = (canvas.clientWidth - 2 * MARGIN) / (right - left);
  const along = (canvas.clientHeight - 2 * MARGIN) / (bottom - top);
  const scale = Math.max(SMALLEST, Math.min(LARGEST_FITTED, across, along));
  return { x: (left + right) / 2, y: (top + bottom) / 2, scale };
}

/** @param {Box[]} boxes */
export const fitLegibly = (boxes) => viewOf(boxes).scale >= LEGIBLE;

/** @param {Box[]} boxes */
export function areInSight(boxes) {
  /** @param {Box} box */
  const isInside = ({ x, y, width }) =>
    (Math.abs(x + width / 2 - view.x) + width / 2) * view.scale <= canvas.clientWidth / 2 &&
    (Math.abs(y - view.y) + HEIGHT / 2) * view.scale <= canvas.clientHeight / 2;
  return view.scale >= LEGIBLE && boxes.every(isInside);
}

/**
 * Shows all the boxes if they fit legibly. Otherwise it shows the wanted ones, and as many others as there is room for.
 * @type {(all: Box[], wanted: Box[]) => void}
 */
export function frame(all, wanted) {
  if (all.length === 0 || fitLegibly(all)) return look(viewOf(all));
  const fitted = viewOf(wanted);
  const scale = Math.min(fitted.scale, READABLE);
  /** @type {(middle: number, start: number, end: number, pixels: number) => number} */
  const inwards = (middle, start, end, pixels) => {
    const reach = Math.min((pixels / 2 - MARGIN) / scale, (end - start) / 2);
    return Math.min(end - reach, Math.max(start + reach, middle));
  };
  const { left, right, top, bottom } = boundsOf(all);
  const x = inwards(fitted.x, left, right, canvas.clientWidth);
  const y = inwards(fitted.y, top, bottom, canvas.clientHeight);
  look({ x, y, scale });
}

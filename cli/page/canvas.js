// Draws the graph, and pans and zooms it.

import { briefKindOf, byId, changes, children, data, drawn, kindOf, nodes, sortOf, wordsOf } from "./graph.js";

/**
 * @import {Spot} from "./graph.js"
 * @typedef {{x: number, y: number, width: number}} Box Its left side and its middle.
 * @typedef {{chosen: Spot, spots: Spot[], steps: [parent: Spot, child: Spot][]}} Highlight
 */

const HEIGHT = 42;
const ROW = 56;
const LANE = 10;
const GAP = 44;
const INSET = 24;
const WIDEST = 300;
const READABLE = 0.7;
const LEGIBLE = 0.45;
/** The layout spreads more models than this too thinly, in order to keep edges straight. */
const MOST_UNPACKED = 150;

const canvas = byId("canvas");
const scene = byId("scene");
const ruler = document.createElement("canvas").getContext("2d");
const view = { x: 0, y: 0, scale: 1 };
/** @type {Map<number, Box>} */
let boxes = new Map();
/** @type {Map<number, Box[]>} */
let lanes = new Map();

/** @type {(tag: string, attributes: Record<string, string | number>, ...content: (Node | string)[]) => SVGElement} */
function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...content);
  return made;
}

/** @type {(text: string, size: number) => number} */
function measure(text, size) {
  if (!ruler) return text.length * size;
  ruler.font = `600 ${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** @type {(text: string, size: number, room: number) => string} */
function shorten(text, size, room) {
  const width = measure(text, size);
  const letters = [...text];
  return width <= room + 1 ? text : `${letters.slice(0, Math.floor((letters.length * room) / width) - 2).join("")}…`;
}

/** @param {number} node */
function captionOf(node) {
  const change = changes.get(nodes[node].name);
  return change ? wordsOf(change) : briefKindOf(nodes[node]);
}

/** @type {{x: number, width: number}[]} */
const ranks = [];
for (const node of drawn) {
  const rank = data.places[node]?.rank ?? 0;
  const width = Math.max(measure(nodes[node].name, 13), measure(captionOf(node), 11), 70) + INSET + 12;
  ranks[rank] = { x: 0, width: Math.min(WIDEST, Math.max(ranks[rank]?.width ?? 0, width)) };
}
for (let rank = 1; rank < ranks.length; rank++) ranks[rank].x = ranks[rank - 1].x + ranks[rank - 1].width + GAP;

/**
 * Puts each model and lane where the layout has it or, if packed, in the same order with the gaps closed.
 * @type {(shown: number[], isPacked: boolean) => void}
 */
function arrange(shown, isPacked) {
  const isShown = new Set(shown);
  /** @type {{box: Box, room: number}[][]} */
  const byRank = ranks.map(() => []);
  /** @type {(rank: number, y: number, room: number) => Box} */
  const put = (rank, y, room) => {
    const box = { ...ranks[rank], y };
    byRank[rank].push({ box, room });
    return box;
  };
  [boxes, lanes] = [new Map(), new Map()];
  for (const node of shown) {
    const place = data.places[node];
    if (!place) continue;
    const ends = children[node].filter((child) => isShown.has(child)).map((child) => data.places[child]?.rank ?? 0);
    const crossed = place.lane.slice(0, Math.max(place.rank + 1, ...ends) - place.rank - 1);
    const lane = crossed.map((y, step) => put(place.rank + step + 1, y, LANE));
    boxes.set(node, put(place.rank, place.y, ROW));
    lanes.set(node, lane);
  }
  let x = 0;
  for (const rank of isPacked ? byRank.filter((rank) => rank.length > 0) : []) {
    const height = rank.reduce((sum, { room }) => sum + room, 0);
    const width = rank.some(({ room }) => room === ROW) ? rank[0].box.width : 0;
    let y = -height / 2;
    for (const { box, room } of rank.sort((upper, lower) => upper.box.y - lower.box.y)) {
      Object.assign(box, { x, y: y + room / 2, width });
      y += room;
    }
    // Edges between crowded ranks need more room to be told apart.
    x += width + GAP + Math.min(160, height / 16);
  }
}

/** @type {(parent: number, child: number) => ?string} */
function route(parent, child) {
  const [from, to] = [boxes.get(parent), boxes.get(child)];
  if (!from || !to) return null;
  let [x, y] = [from.x + from.width, from.y];
  let path = `M${x} ${y}`;
  const lane = lanes.get(parent)?.filter((box) => box.x < to.x) ?? [];
  for (const box of [...lane, { x: to.x - 6, y: to.y, width: 5 }]) {
    const middle = (x + box.x) / 2;
    path += `C${middle} ${y} ${middle} ${box.y} ${box.x} ${box.y}h${box.width}`;
    [x, y] = [box.x + box.width, box.y];
  }
  return `${path}m-4 -3l4 3l-4 3`;
}

/** @type {(node: number, box: Box, state: string, columns: string[]) => SVGElement} */
function drawNode(node, { x, y, width }, state, columns) {
  const model = nodes[node];
  const change = changes.get(model.name);
  const room = width - INSET - 12;
  const caption = shorten(columns.join(", ") || captionOf(node), 11, room);
  const classes = `node ${kindOf(model).split(" ")[0]} ${change ? sortOf(change) : ""} ${state}`;
  return shape(
    "g",
    { class: classes, "data-node": node, transform: `translate(${x} ${y - HEIGHT / 2})` },
    shape("title", {}, [model.name, ...columns].join("\n")),
    shape("rect", { class: "box", width, height: HEIGHT, rx: 7 }),
    shape("circle", { class: "dot", cx: 13, cy: 14, r: 4 }),
    shape("text", { class: "name", x: INSET, y: 18 }, shorten(model.name, 13, room)),
    shape("text", { class: columns.length > 0 ? "caption columns" : "caption", x: INSET, y: 33 }, caption),
  );
}

/** @type {(highlight: ?Highlight, isIsolated: boolean) => void} */
export function draw(highlight, isIsolated) {
  /** @type {Map<number, string[]>} */
  const related = new Map();
  for (const [node, column] of highlight?.spots ?? []) {
    if (!related.has(node)) related.set(node, []);
    if (column !== null) related.get(node)?.push(nodes[node].columns[column].name);
  }
  const followed = new Map(
    highlight?.steps.map(([[parent, source], [child, column]]) => {
      const isGuess = highlight.chosen[1] !== null && (source === null || column === null);
      return [`${parent} ${child}`, isGuess ? "related guessed" : "related"];
    }),
  );
  if (isIsolated && highlight) arrange([...related.keys()], true);
  else arrange(drawn, drawn.length > MOST_UNPACKED);

  const [behind, inFront, models] = [shape("g", {}), shape("g", {}), shape("g", {})];
  const otherwise = highlight ? "unrelated" : "";
  for (const [node, box] of boxes) {
    for (const parent of nodes[node].parents) {
      const [path, state] = [route(parent, node), followed.get(`${parent} ${node}`)];
      if (path) (state ? inFront : behind).append(shape("path", { class: `edge ${state ?? ""}`, d: path }));
    }
    const state = node === highlight?.chosen[0] ? "chosen" : related.has(node) ? "" : otherwise;
    models.append(drawNode(node, box, state, related.get(node) ?? []));
  }
  behind.setAttribute("class", otherwise);
  scene.replaceChildren(behind, inFront, models);
}

/** @type {(x: number, y: number, scale: number) => void} */
function move(x, y, scale) {
  Object.assign(view, { x, y, scale });
  scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  scene.classList.toggle("distant", scale < 0.3);
}

/** @type {(x: number, y: number, scale: number) => void} */
function centre(x, y, scale) {
  move(canvas.clientWidth / 2 - x * scale, canvas.clientHeight / 2 - y * scale, scale);
}

/** @param {"all" | "legibly"} how Legibly, a graph that does not fit is shown from its left side. */
export function fit(how) {
  if (boxes.size === 0) return;
  let [left, right, top, bottom] = [Infinity, -Infinity, Infinity, -Infinity];
  for (const { x, y, width } of boxes.values()) {
    [left, right] = [Math.min(left, x), Math.max(right, x + width)];
    [top, bottom] = [Math.min(top, y - HEIGHT), Math.max(bottom, y + HEIGHT)];
  }
  const scale = Math.min(1.2, (0.95 * canvas.clientWidth) / (right - left), canvas.clientHeight / (bottom - top));
  if (how === "all" || scale >= LEGIBLE) centre((left + right) / 2, (top + bottom) / 2, scale || 1);
  else
    centre(Math.min((left + right) / 2, left - GAP + canvas.clientWidth / 2 / READABLE), (top + bottom) / 2, READABLE);
}

/**
 * Brings a node into sight at a size that can be read, unless it is so already.
 * @param {number} node
 */
export function reveal(node) {
  const box = boxes.get(node);
  if (!box) return;
  const [x, y] = [view.x + box.x * view.scale, view.y + box.y * view.scale];
  const isInSight = x >= 0 && x + box.width * view.scale <= canvas.clientWidth && y >= 0 && y <= canvas.clientHeight;
  if (!isInSight || view.scale < LEGIBLE) centre(box.x + box.width / 2, box.y, Math.max(view.scale, READABLE));
}

/** @type {(factor: number, x?: number, y?: number) => void} */
export function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const applied = Math.min(3, Math.max(0.001, view.scale * factor)) / view.scale;
  move(x - (x - view.x) * applied, y - (y - view.y) * applied, view.scale * applied);
}

/**
 * Dragging pans and the wheel zooms. A press that goes nowhere picks a node, or the background.
 * @param {(node: ?number) => void} pick
 */
export function listen(pick) {
  /** @type {?{x: number, y: number, travel: number, node: ?string}} */
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const node = event.target instanceof Element ? event.target.closest(".node")?.getAttribute("data-node") : null;
    press = { x: event.clientX, y: event.clientY, travel: 0, node: node ?? null };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (!press) return;
    move(view.x + x - press.x, view.y + y - press.y, view.scale);
    press = { ...press, x, y, travel: press.travel + Math.hypot(x - press.x, y - press.y) };
  });
  canvas.addEventListener("pointerup", () => {
    if (press && press.travel < 5) pick(press.node === null ? null : Number(press.node));
    press = null;
  });
  canvas.addEventListener("pointercancel", () => {
    press = null;
  });
  /** @param {WheelEvent} event */
  const turn = (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
    zoom(Math.exp(-pixels / 400), event.clientX - left, event.clientY - top);
  };
  canvas.addEventListener("wheel", turn, { passive: false });
}

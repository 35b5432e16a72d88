// Draws an arrangement, with the lineage of the selection picked out.

import { captionOf, HEIGHT, INSET, measure, OUTSET } from "./arrange.js";
import { briefKindOf, changes, columnOf, nodes, sortOf, troubleOf } from "./data.js";
import { byId } from "./dom.js";

/**
 * @import {Arrangement, Box} from "./arrange.js"
 * @import {Lineage, Step} from "./lineage.js"
 * @typedef {{state: "chosen" | "related" | "indirect" | "unrelated" | "", columns: string[]}} Mark
 */

/** @type {(tag: string, attributes: Record<string, string | number>, ...content: (Node | string)[]) => SVGElement} */
export function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...content);
  return made;
}

/** @type {(text: string, size: number, room: number) => string} */
function shorten(text, size, room) {
  const width = measure(text, size);
  if (width <= room + 1) return text;
  const letters = [...text];
  return `${letters.slice(0, Math.max(0, Math.floor((letters.length * room) / width) - 2)).join("")}…`;
}

/**
 * How each related model is shown. One that is related directly does not name its other columns.
 * @param {Lineage} lineage
 */
function marksOf({ chosen, upstream, downstream }) {
  const name = columnOf(chosen)?.name;
  /** @type {Map<number, Mark>} */
  const marks = new Map([[chosen[0], { state: "chosen", columns: name === undefined ? [] : [name] }]]);
  for (const { to, isIndirect } of [...upstream.arrivals, ...downstream.arrivals]) {
    const mark = marks.get(to[0]) ?? { state: isIndirect ? "indirect" : "related", columns: [] };
    const column = columnOf(to);
    if (column && isIndirect === (mark.state === "indirect")) mark.columns.push(column.name);
    marks.set(to[0], mark);
  }
  return marks;
}

/**
 * The class of each edge that the lineage follows, by its parent and child. Direct steps come first, and so prevail.
 * @param {Lineage} lineage
 */
function edgeClassesOf({ chosen, upstream, downstream }) {
  /** @param {Step} step */
  const classOf = ({ from, to, isIndirect }) => {
    if (chosen[1] === "whole") return from[0] === chosen[0] ? "direct" : "further";
    if (isIndirect) return "indirect";
    return from[1] === "whole" || to[1] === "whole" ? "possible" : "direct";
  };
  /** @type {Map<string, string>} */
  const classes = new Map();
  for (const step of upstream.steps.toReversed()) classes.set(`${step.to[0]} ${step.from[0]}`, classOf(step));
  for (const step of downstream.steps.toReversed()) classes.set(`${step.from[0]} ${step.to[0]}`, classOf(step));
  return classes;
}

/** @type {(from: Box, through: Box[], to: Box) => string} */
function route(from, through, to) {
  let x = from.x + from.width;
  let y = from.y;
  let path = `M${x} ${y}`;
  for (const box of [...through, { x: to.x - 6, y: to.y, width: 5 }]) {
    const middle = (x + box.x) / 2;
    path += `C${middle} ${y} ${middle} ${box.y} ${box.x} ${box.y}h${box.width}`;
    x = box.x + box.width;
    y = box.y;
  }
  return `${path}m-4 -3l4 3l-4 3`;
}

/** @type {(node: number, box: Box, mark: Mark) => SVGElement} */
function drawNode(node, { x, y, width }, { state, columns }) {
  const model = nodes[node];
  const change = changes.get(model.name);
  const trouble = troubleOf(model);
  const room = width - INSET - OUTSET;
  const named = columns.join(", ") || (state === "indirect" ? "its rows" : "");
  const caption = shorten(named || captionOf(node), 11, room - measure(trouble && ` ${trouble}`, 11));
  const classes = ["node", briefKindOf(model), change ? sortOf(change) : "", trouble, state];
  const made = shape(
    "g",
    { class: classes.join(" "), "data-node": node, transform: `translate(${x} ${y - HEIGHT / 2})` },
    shape("title", {}, [model.name, ...columns].join("\n")),
    shape("rect", { class: "box", width, height: HEIGHT, rx: 7 }),
    shape("circle", { class: "dot", cx: 13, cy: 14, r: 4 }),
    shape("text", { class: "name", x: INSET, y: 18 }, shorten(model.name, 13, room)),
    shape("text", { class: named ? "caption columns" : "caption", x: INSET, y: 33 }, caption),
  );
  if (trouble) made.append(shape("text", { class: "trouble", x: width - OUTSET, y: 33 }, trouble));
  return made;
}

/** @type {(arrangement: Arrangement, lineage: ?Lineage) => void} */
export function draw({ boxes, edges }, lineage) {
  const marks = lineage && marksOf(lineage);
  const edgeClasses = lineage && edgeClassesOf(lineage);
  /** @type {Mark} */
  const unmarked = { state: lineage ? "unrelated" : "", columns: [] };

  const behind = shape("g", { class: unmarked.state });
  const inFront = shape("g", {});
  for (const { parent, child, through } of edges) {
    const from = boxes.get(parent);
    const to = boxes.get(child);
    const followed = edgeClasses?.get(`${parent} ${child}`);
    if (!from || !to) continue;
    (followed ? inFront : behind).append(
      shape("path", { class: `edge ${followed ?? ""}`, d: route(from, through, to) }),
    );
  }
  const models = shape("g", {});
  for (const [node, box] of boxes) models.append(drawNode(node, box, marks?.get(node) ?? unmarked));
  byId("scene").replaceChildren(behind, inFront, models);
}

// Decides where each model's box goes, and the way of each edge.

import { briefKindOf, changes, children, drawn, nodes, sortOf, tasks, troubleOf } from "./data.js";
import { nearest } from "./lineage.js";

/**
 * @import {Lineage} from "./lineage.js"
 * @typedef {{x: number, y: number, width: number}} Box Its left side and its middle.
 * @typedef {{box: Box, room: number}} Slot A box or a piece of a lane, with the height that it takes.
 * @typedef {{parent: number, child: number, through: Box[]}} Edge
 * @typedef {{boxes: Map<number, Box>, edges: Edge[]}} Arrangement
 * @typedef {"all" | "related" | "nearest"} Scope
 */

export const HEIGHT = 42;
/** The room before and after the text in a box. */
export const INSET = 24;
export const OUTSET = 10;
const ROW = 56;
const LANE = 10;
const GAP = 44;
const NARROWEST = 104;
const WIDEST = 320;
/** The layout spreads more models than this too thinly, in order to keep edges straight. */
const MOST_UNPACKED = 60;

const ruler = document.createElement("canvas").getContext("2d");

/** @type {(text: string, size: number) => number} */
export function measure(text, size) {
  if (!ruler) return text.length * size;
  ruler.font = `600 ${size}px system-ui, sans-serif`;
  return text ? ruler.measureText(text).width : 0;
}

/**
 * What the plan does to a model, or else its kind.
 * @param {number} node
 */
export function captionOf(node) {
  const { name } = nodes[node];
  const change = changes.get(name);
  if (!change) return tasks.has(name) ? "to compute" : briefKindOf(nodes[node]);
  return change.category ? `${sortOf(change)}: ${change.outcome.split(",")[0]}` : sortOf(change);
}

const widths = nodes.map((model, node) => {
  const text = Math.max(measure(model.name, 13), measure(`${captionOf(node)}  ${troubleOf(model)}`, 11));
  return Math.ceil(Math.min(WIDEST, Math.max(NARROWEST, INSET + text + OUTSET)));
});

/**
 * Sets the ranks side by side. Packed, each keeps its order and has its gaps closed.
 * @type {(ranks: Slot[][], isPacked: boolean) => void}
 */
function align(ranks, isPacked) {
  let x = 0;
  for (const slots of ranks.filter((slots) => slots.length > 0)) {
    const width = slots.reduce((widest, { box }) => Math.max(widest, box.width), 0);
    const height = slots.reduce((sum, { room }) => sum + room, 0);
    let top = -height / 2;
    for (const { box, room } of slots.sort((upper, lower) => upper.box.y - lower.box.y)) {
      Object.assign(box, { x, width, y: isPacked ? top + room / 2 : box.y });
      top += room;
    }
    // Edges between crowded ranks need more room to be told apart.
    x += width + GAP + (isPacked ? Math.min(160, height / 16) : 0);
  }
}

/** @param {number} node */
const rankOf = (node) => nodes[node].place?.rank ?? 0;

/** @type {(node: number) => Box} */
const boxOf = (node) => ({ x: 0, y: nodes[node].place?.y ?? 0, width: widths[node] });

/**
 * Puts models in the ranks that the layout gave them.
 * @type {(shown: number[], isPacked: boolean) => Arrangement}
 */
function inRanks(shown, isPacked) {
  const boxes = new Map(shown.map((node) => [node, boxOf(node)]));
  /** @type {Slot[][]} */
  const ranks = [];
  /** @type {Edge[]} */
  const edges = [];
  /** @type {(rank: number, box: Box, room: number) => Box} */
  const put = (rank, box, room) => {
    ranks[rank] ??= [];
    ranks[rank].push({ box, room });
    return box;
  };
  for (const [parent, box] of boxes) {
    const rank = rankOf(parent);
    const below = children[parent].filter((child) => boxes.has(child));
    const longest = below.reduce((most, child) => Math.max(most, rankOf(child) - rank - 1), 0);
    const heights = nodes[parent].place?.lane.slice(0, longest) ?? [];
    const lane = heights.map((y, step) => put(rank + step + 1, { x: 0, y, width: 0 }, LANE));
    put(rank, box, ROW);
    for (const child of below) edges.push({ parent, child, through: lane.slice(0, rankOf(child) - rank - 1) });
  }
  align(ranks, isPacked);
  return { boxes, edges };
}

/**
 * Puts the selection between its parents and its children, however far apart the layout has them.
 * @type {(lineage: Lineage) => Arrangement}
 */
function sideBySide({ chosen, upstream, downstream }) {
  const node = chosen[0];
  const above = nearest(chosen, upstream);
  const below = nearest(chosen, downstream);
  const ranks = [above, [node], below].map((rank) => rank.map((node) => ({ node, box: boxOf(node), room: ROW })));
  align(ranks, true);
  const into = above.map((parent) => ({ parent, child: node, through: [] }));
  const outOf = below.map((child) => ({ parent: node, child, through: [] }));
  return { boxes: new Map(ranks.flat().map(({ node, box }) => [node, box])), edges: into.concat(outOf) };
}

const everything = inRanks(drawn, drawn.length > MOST_UNPACKED);

/** @type {(scope: Scope, lineage: ?Lineage) => Arrangement} */
export function arrange(scope, lineage) {
  if (!lineage || scope === "all") return everything;
  if (scope === "nearest") return sideBySide(lineage);
  const reached = [...lineage.upstream.arrivals, ...lineage.downstream.arrivals].map(({ to }) => to[0]);
  const related = [...new Set([lineage.chosen[0], ...reached])].filter((node) => nodes[node].place);
  return inRanks(related, true);
}

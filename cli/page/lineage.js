// What lies upstream and downstream of a selection, by the links that `sqlweir lineage` follows.

import { children, columnOf, nodes, whole } from "./data.js";

/**
 * @import {Spot} from "./data.js"
 * @typedef {(spot: Spot) => Spot[]} Links
 *
 * @typedef {object} Step
 * @property {Spot} from The end that is nearer to the selection.
 * @property {Spot} to
 * @property {boolean} isIndirect Whether it is reached only through filters, joins and groups.
 *
 * @typedef {{steps: Step[], arrivals: Step[]}} Walk `arrivals` has the first step to each spot, nearest first.
 * @typedef {{chosen: Spot, upstream: Walk, downstream: Walk}} Lineage
 */

/** @type {(node: number) => Spot} */
const rowsOf = (node) => [node, "rows"];

/** @returns {Spot[][][]} */
const forEachColumn = () => nodes.map((model) => model.columns.map(() => []));
const readers = forEachColumn();
const filtered = forEachColumn();
/** @type {boolean[]} Whether any column decides a model's rows. */
const isDecided = [];
for (const [node, { columns, filters, parents, untraced }] of nodes.entries()) {
  for (const [column, { sources }] of columns.entries()) {
    for (const [parent, source] of sources) readers[parent][source].push([node, column]);
  }
  for (const [parent, source] of filters) filtered[parent][source].push(rowsOf(node));
  isDecided.push(filters.length > 0 || parents.some((parent) => untraced || isDecided[parent]));
}

/** @type {Links} */
function valuesAbove(spot) {
  const model = nodes[spot[0]];
  if (model.untraced || spot[1] === "whole") return model.parents.map(whole);
  return columnOf(spot)?.sources ?? model.filters;
}

/** @type {Links} */
function rowsAbove([node, part]) {
  if (nodes[node].untraced || part === "whole") return [];
  return (part === "rows" ? nodes[node].parents : [node]).filter((above) => isDecided[above]).map(rowsOf);
}

/**
 * A model that is not traced may use any column of its parents, and stands for all of its own.
 * @type {Links}
 */
function valuesBelow([node, part]) {
  if (part === "rows") return [];
  const guessed = children[node].filter((child) => nodes[child].untraced).map(whole);
  return [...(part === "whole" ? readers[node].flat() : readers[node][part]), ...guessed];
}

/** @type {Links} */
function rowsBelow([node, part]) {
  return typeof part === "number" ? filtered[node][part] : children[node].map(rowsOf);
}

/**
 * Follows the direct links as far as they go, and then all links from what they have reached.
 * @type {(start: Spot, direct: Links, indirect?: Links) => Walk}
 */
function walk(start, direct, indirect = () => []) {
  const seen = new Map([[String(start), start]]);
  /** @type {Walk} */
  const found = { steps: [], arrivals: [] };
  /** @type {(from: Spot, links: Links, isIndirect: boolean) => void} */
  const follow = (from, links, isIndirect) => {
    for (const to of links(from)) {
      const step = { from, to, isIndirect };
      found.steps.push(step);
      if (!seen.has(String(to))) found.arrivals.push(step);
      seen.set(String(to), to);
    }
  };
  for (const spot of seen.values()) follow(spot, direct, false);
  const reachedDirectly = new Set(seen.keys());
  for (const [key, spot] of seen) {
    if (!reachedDirectly.has(key)) follow(spot, direct, true);
    follow(spot, indirect, true);
  }
  return found;
}

/** @type {(chosen: Spot, withRows: boolean) => Lineage} */
export function trace(chosen, withRows) {
  if (chosen[1] === "whole") {
    const downstream = walk(chosen, ([node]) => children[node].map(whole));
    return { chosen, upstream: walk(chosen, valuesAbove), downstream };
  }
  return {
    chosen,
    upstream: walk(chosen, valuesAbove, withRows ? rowsAbove : undefined),
    downstream: walk(chosen, valuesBelow, withRows ? rowsBelow : undefined),
  };
}

/**
 * The drawn models that are one step from the selection.
 * @type {(chosen: Spot, walk: Walk) => number[]}
 */
export function nearest([node], { steps }) {
  const reached = steps.filter(({ from }) => from[0] === node).map(({ to }) => to[0]);
  return [...new Set(reached)].filter((other) => other !== node && nodes[other].place);
}

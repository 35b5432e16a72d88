// The part of the page's address that selects a model or a column.

import { columnOf, nameOf, nodes, positions, whole } from "./data.js";

/**
 * @import {Spot} from "./data.js"
 * @typedef {{spot: ?Spot, problem: ?string}} Destination With a problem, the spot is the best that there is.
 */

/** @param {Spot} spot */
export function addressOf(spot) {
  const column = columnOf(spot);
  const model = `#${encodeURIComponent(nodes[spot[0]].name)}`;
  return column ? `${model}/${encodeURIComponent(column.name)}` : model;
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * The position of what has this name, in another case if none has it exactly, or else -1.
 * @type {(named: {name: string}[], wanted: string) => number}
 */
function positionAmong(named, wanted) {
  const exact = named.findIndex(({ name }) => name === wanted);
  return exact >= 0 ? exact : named.findIndex(({ name }) => name.toLowerCase() === wanted.toLowerCase());
}

/**
 * Reads `#model`, `#model/column` and `#model.column`.
 * @type {(hash: string) => [model: string, column: ?string]}
 */
function namesIn(hash) {
  const [name, ...rest] = hash.slice(1).split("/").map(decoded);
  if (rest.length > 0) return [name, rest.join("/") || null];
  if (positionAmong(nodes, name) >= 0) return [name, null];
  const lower = name.toLowerCase();
  const owners = [...positions.keys()].filter((model) => lower.startsWith(`${model.toLowerCase()}.`));
  const length = Math.max(0, ...owners.map((model) => model.length));
  return length > 0 ? [name.slice(0, length), name.slice(length + 1)] : [name, null];
}

/** @type {(hash: string) => Destination} */
export function destinationOf(hash) {
  if (hash.length <= 1) return { spot: null, problem: null };
  const [name, columnName] = namesIn(hash);
  const node = positionAmong(nodes, name);
  if (node < 0)
    return { spot: null, problem: `This page has no model “${name}”. It may have been renamed or removed.` };
  if (!nodes[node].place) return { spot: null, problem: `${name} is not among the models selected for this page.` };
  if (columnName === null) return { spot: whole(node), problem: null };
  const column = positionAmong(nodes[node].columns, columnName);
  if (column >= 0) return { spot: [node, column], problem: null };
  return { spot: whole(node), problem: `This page has no column “${columnName}” of ${nameOf(whole(node))}.` };
}

// The data that `sqlweir dag` writes into the page, and walks over it.

/**
 * @typedef {[node: number, column: number]} Source
 * @typedef {{name: string, type: ?string, description: ?string, sources: Source[]}} Column
 *
 * @typedef {object} Model
 * @property {string} name
 * @property {string} kind
 * @property {number[]} parents
 * @property {Column[]} columns
 * @property {boolean} has_all_columns
 * @property {?string} untraced
 * @property {[string, string][]} properties
 * @property {?string} description
 * @property {?string} sql
 *
 * @typedef {{rank: number, y: number, lane: number[]}} Place A lane has a `y` for each rank that long edges cross.
 * @typedef {{model: string, kind: string, category: ?string, outcome: string, diff: ?string}} Change
 * @typedef {{title: string, nodes: Model[], places: (?Place)[], plan: ?{environment: string, changes: Change[]}}} Data
 *
 * @typedef {[node: number, column: ?number]} Spot A whole model, or one of its columns.
 * @typedef {{spots: Spot[], steps: [Spot, Spot][]}} Walk
 */

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");
export const nodes = data.nodes;
export const drawn = [...nodes.keys()].filter((node) => data.places[node]);
export const positions = new Map(nodes.map((model, node) => [model.name, node]));
export const changes = new Map(data.plan?.changes.map((change) => [change.model, change]));

/** @type {number[][]} */
export const children = nodes.map(() => []);
/** @type {Source[][][]} */
const readers = nodes.map((model) => model.columns.map(() => []));
for (const [node, model] of nodes.entries()) {
  for (const parent of model.parents) children[parent].push(node);
  for (const [column, { sources }] of model.columns.entries()) {
    for (const [parent, source] of sources) readers[parent][source].push([node, column]);
  }
}

/** @type {(node: number) => Spot} */
export const whole = (node) => [node, null];

/** @type {(spot: Spot) => Spot[]} */
export function sourcesOf([node, column]) {
  const model = nodes[node];
  return column === null || model.untraced ? model.parents.map(whole) : model.columns[column].sources;
}

/** @type {(spot: Spot) => Spot[]} */
export const childrenOf = ([node]) => children[node].map(whole);

/**
 * A model that is not traced may use any column of its parents, and stands for all of its own.
 * @type {(spot: Spot) => Spot[]}
 */
export function readersOf([node, column]) {
  const guessed = children[node].filter((child) => nodes[child].untraced).map(whole);
  return [...(column === null ? readers[node].flat() : readers[node][column]), ...guessed];
}

/**
 * All that the links lead to, nearest first and without the start.
 * @type {(start: Spot, links: (spot: Spot) => Spot[]) => Walk}
 */
export function walk(start, links) {
  const seen = new Map([[String(start), start]]);
  /** @type {[Spot, Spot][]} */
  const steps = [];
  for (const spot of seen.values()) {
    for (const next of links(spot)) {
      steps.push([spot, next]);
      seen.set(String(next), next);
    }
  }
  return { spots: [...seen.values()].slice(1), steps };
}

/** @type {(spot: Spot) => string} */
export function nameOf([node, column]) {
  return column === null ? nodes[node].name : `${nodes[node].name}.${nodes[node].columns[column].name}`;
}

/** @type {(model: Model) => string} */
export const kindOf = (model) => model.kind.toLowerCase().replaceAll("_", " ");

/** @type {(model: Model) => string} */
export const briefKindOf = (model) => kindOf(model).replace(/ by .*/, "");

/**
 * The word for a change, which is also the class that colours it.
 * @type {(change: Change) => string}
 */
export const sortOf = (change) => (change.category ?? change.kind).replace("_", "-");

/** @type {(change: Change) => string} */
export const wordsOf = (change) => (change.kind === "indirect" ? `indirect, ${sortOf(change)}` : sortOf(change));

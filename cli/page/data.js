// The data that `sqlweir dag` writes into the page, and the words for it.

/**
 * @typedef {[node: number, column: number]} Source
 * @typedef {{name: string, type: ?string, description: ?string, sources: Source[]}} Column
 * @typedef {{rank: number, y: number, lane: number[]}} Place A lane has a `y` for each rank that long edges cross.
 * @typedef {{name: string, blocking: boolean, arguments: string}} Audit
 * @typedef {{name: string, path: string, description: ?string}} Test
 * @typedef {{health: string, needs_attention: boolean, cause: ?string, reaches: ?string, next_due: ?string}} Status
 *
 * @typedef {object} Run What one run did for one model.
 * @property {string} id
 * @property {string} started_at
 * @property {string} outcome
 * @property {string} task
 * @property {?number} rows
 * @property {number} seconds
 * @property {?string} error
 * @property {string[]} findings The audits that found rows.
 *
 * @typedef {object} Model
 * @property {string} name
 * @property {string} kind
 * @property {number[]} parents
 * @property {Column[]} columns
 * @property {Source[]} filters
 * @property {boolean} has_all_columns
 * @property {?string} untraced
 * @property {[string, string][]} properties
 * @property {?string} description
 * @property {?string} sql
 * @property {?Place} place Without one it is not drawn, and is there only for the sake of lineage.
 * @property {Audit[]} audits
 * @property {Test[]} tests
 * @property {?Status} status
 * @property {Run[]} runs Newest first.
 *
 * @typedef {{model: string, kind: string, category: ?string, outcome: string, notes: string[], diff: ?string}} Change
 *
 * @typedef {object} Plan
 * @property {string} title
 * @property {Change[]} changes
 * @property {{model: string, task: string}[]} work
 * @property {?string} no_work
 * @property {string[]} waits
 * @property {string[]} differing The models that the files do not define as the plan does.
 *
 * @typedef {{state: "left out" | "unreadable" | "unplanned" | "read", environment?: string, at?: string}} Standing
 * @typedef {{title: string, nodes: Model[], plan: ?Plan, standing: Standing}} Data
 *
 * @typedef {[node: number, part: number | "rows" | "whole"]} Spot A column, which rows a model has, or all of a model.
 */

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const nodes = data.nodes;
export const drawn = [...nodes.keys()].filter((node) => nodes[node].place);
export const positions = new Map(nodes.map((model, node) => [model.name, node]));
export const changes = new Map(data.plan?.changes.map((change) => [change.model, change]));
export const tasks = new Map(data.plan?.work.map((work) => [work.model, work.task]));

/** @type {number[][]} */
export const children = nodes.map(() => []);
for (const [node, model] of nodes.entries()) {
  for (const parent of model.parents) children[parent].push(node);
}

/** @type {(node: number) => Spot} */
export const whole = (node) => [node, "whole"];

/** @type {(spot: Spot) => ?Column} */
export const columnOf = ([node, part]) => (typeof part === "number" ? nodes[node].columns[part] : null);

/** @param {Spot} spot */
export function nameOf(spot) {
  const column = columnOf(spot);
  return column ? `${nodes[spot[0]].name}.${column.name}` : nodes[spot[0]].name;
}

/** @type {(model: Model, name: string) => string | undefined} */
export const propertyOf = (model, name) => model.properties.find(([key]) => key === name)?.[1];

/** @param {Model} model */
export const kindOf = (model) => model.kind.toLowerCase().replaceAll("_", " ");

/** @param {Model} model */
export const briefKindOf = (model) => kindOf(model).replace(/ (by|type|unmanaged)\b.*/, "");

/**
 * The word for a change, which is also the class that colours it.
 * @param {Change} change
 */
export const sortOf = (change) => (change.category ?? change.kind).replace("_", "-");

/**
 * Its health, unless there is nothing to say of that.
 * @param {Model} model
 */
export const troubleOf = ({ status }) => (status && status.health !== "fresh" ? status.health : "");

/** @type {(number: number, one: string, many: string) => string} */
export const count = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

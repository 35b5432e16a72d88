// The panel while nothing is selected. There is only one, so its folders stay as they were left.

import { briefKindOf, count, drawn, nodes, troubleOf, whole } from "./data.js";
import { badge, element, facts, folded, heading, list, listSection, row } from "./dom.js";
import { planOverview } from "./plan.js";
import { standingOverview } from "./standing.js";

const MOST_UNFOLDED = 30;

function bySchema() {
  /** @type {Map<string, number[]>} */
  const schemas = new Map();
  for (const node of drawn.toSorted((one, other) => (nodes[one].name < nodes[other].name ? -1 : 1))) {
    const { name, kind } = nodes[node];
    const schema = kind === "AUDIT" ? "standalone audits" : name.slice(0, name.lastIndexOf(".") + 1).slice(0, -1);
    if (!schemas.has(schema)) schemas.set(schema, []);
    schemas.get(schema)?.push(node);
  }
  return [...schemas];
}

/** @param {number} node */
function catalogueRow(node) {
  const model = nodes[node];
  const aside = troubleOf(model) ? badge(troubleOf(model)) : briefKindOf(model);
  return row(model.name, { spot: whole(node), aside, notes: [model.description], className: "brief" });
}

/** @param {[string, number[]]} entry */
function schemaFolder([schema, members]) {
  const folder = folded(schema || "no schema", members.length, list(members, catalogueRow, MOST_UNFOLDED));
  folder.toggleAttribute("open", drawn.length <= MOST_UNFOLDED);
  return folder;
}

function help() {
  const ways = facts([
    ["Select", "click a model, then one of its columns; Escape clears"],
    ["Search", "/"],
    ["Pan", "drag, or the arrow keys (with Shift while in this panel)"],
    ["Zoom", "scroll, pinch, + and −; 0 fits the graph"],
  ]);
  const made = folded("How to use this page", null, ways);
  made.className = "section";
  return made;
}

export const overview = element(
  "article",
  "",
  heading(count(drawn.length, "model or table", "models and tables")),
  planOverview(),
  standingOverview(),
  listSection("Schemas", bySchema(), schemaFolder, MOST_UNFOLDED),
  help(),
);

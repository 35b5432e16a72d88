// The panel beside the graph. What comes from the project only ever becomes text nodes.

import {
  briefKindOf,
  byId,
  changes,
  childrenOf,
  data,
  drawn,
  kindOf,
  nameOf,
  nodes,
  positions,
  sortOf,
  wordsOf,
} from "./graph.js";

/** @import {Change, Spot} from "./graph.js" */

const MOST_LISTED = 300;
const MOST_UNFOLDED = 30;

/** @type {(tag: string, className: string, ...content: (Node | string)[]) => HTMLElement} */
export function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  for (const part of content) made.append(part);
  return made;
}

/**
 * The part of the page's address that selects something.
 * @type {(spot: Spot) => string}
 */
export function addressOf([node, column]) {
  const parts = column === null ? [nodes[node].name] : [nodes[node].name, nodes[node].columns[column].name];
  return `#${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * A line that links to a model or column, if that is on the page.
 * @type {(spot: ?Spot, text: string, aside: string, className?: string) => HTMLElement}
 */
export function row(spot, text, aside, className = "") {
  const link = spot && data.places[spot[0]] ? addressOf(spot) : null;
  const made = element(
    link ? "a" : "div",
    `row ${className}`,
    element("span", "", text),
    element("span", "aside", aside),
  );
  if (link) made.setAttribute("href", link);
  return made;
}

/** @type {(title: string, content: HTMLElement[]) => HTMLElement[]} */
const section = (title, content) =>
  content.length > 0 ? [element("h3", "", title), element("div", "", ...content)] : [];

/** @type {(className: string, text: ?string | undefined) => HTMLElement[]} */
const paragraph = (className, text) => (text ? [element("p", className, text)] : []);

/** @type {(title: string, spots: Spot[], isAboutColumns: boolean) => HTMLElement[]} */
function list(title, spots, isAboutColumns) {
  const rows = spots.slice(0, MOST_LISTED).map((spot) => {
    const isGuess = isAboutColumns && (spot[1] === null || nodes[spot[0]].untraced);
    const aside = isGuess
      ? spot[1] === null
        ? "possibly"
        : "not traced"
      : isAboutColumns
        ? ""
        : briefKindOf(nodes[spot[0]]);
    return row(spot, nameOf(spot), data.places[spot[0]] ? aside : "not selected");
  });
  const rest = spots.length - rows.length;
  return section(title, [...rows, ...paragraph("aside", rest > 0 ? `and ${rest} more` : null)]);
}

/** @param {Change} change */
function describeChange(change) {
  const colours = new Map([
    ["+", "added"],
    ["-", "breaking"],
    ["@", "metadata"],
  ]);
  const lines = (change.diff?.trimEnd().split("\n") ?? []).map((line) =>
    element("span", colours.get(line[0]) ?? "", `${line}\n`),
  );
  const summary = paragraph(`aside ${sortOf(change)}`, [wordsOf(change), change.outcome].filter(Boolean).join(": "));
  return section("In the plan", lines.length > 0 ? [...summary, element("pre", "", ...lines)] : summary);
}

/** @type {(spot: Spot, upstream: Spot[], downstream: Spot[]) => void} */
export function describe([node, chosen], upstream, downstream) {
  const model = nodes[node];
  const change = changes.get(model.name);
  const columns = model.columns.map(({ name, type, description }, column) => {
    const isChosen = column === chosen;
    return row(
      [node, isChosen ? null : column],
      name,
      [type, description].filter(Boolean).join(" · "),
      isChosen ? "chosen" : "",
    );
  });
  const lineage = element("div", "");
  if (chosen !== null) {
    lineage.append(...list("Computed from", upstream, true), ...list("Goes into", downstream, true));
    lineage.append(...paragraph("aside", lineage.hasChildNodes() ? null : "No other column is linked to this one."));
  }
  const panel = byId("panel");
  panel.replaceChildren(
    element("h2", "", model.name),
    element("p", "aside", kindOf(model)),
    ...paragraph("", model.description),
    ...(change ? describeChange(change) : []),
    ...section(model.has_all_columns ? "Columns" : "Columns that other models name", columns),
    ...paragraph("doubt", model.untraced && `Its columns are not traced: ${model.untraced}.`),
    lineage,
    ...section("SQL", model.sql ? [element("pre", "", model.sql)] : []),
    ...section(
      "Properties",
      model.properties.map(([name, value]) => row(null, name, value)),
    ),
    ...list(
      "Reads",
      model.parents.map((parent) => [parent, null]),
      false,
    ),
    ...list("Read by", childrenOf([node, null]), false),
  );
  if (chosen === null) panel.scrollTop = 0;
  else columns[chosen].scrollIntoView({ block: "nearest" });
}

export function overview() {
  /** @type {Map<string, HTMLElement[]>} */
  const schemas = new Map();
  for (const node of drawn.toSorted((one, other) => (nodes[one].name < nodes[other].name ? -1 : 1))) {
    const { name } = nodes[node];
    const schema = name.slice(0, Math.max(0, name.lastIndexOf("."))) || "audits";
    if (!schemas.has(schema)) schemas.set(schema, []);
    schemas.get(schema)?.push(row([node, null], name, briefKindOf(nodes[node])));
  }
  const folders = [...schemas].map(([schema, rows]) => {
    const folder = element("details", "", element("summary", "", `${schema} (${rows.length})`), ...rows);
    folder.toggleAttribute("open", drawn.length <= MOST_UNFOLDED);
    return folder;
  });
  const planned = [...changes.values()].map((change) => {
    const node = positions.get(change.model);
    return row(node === undefined ? null : [node, null], change.model, wordsOf(change), sortOf(change));
  });
  const help = "Click a model for its SQL and columns, then a column for its lineage. Drag to pan, and scroll to zoom.";
  byId("panel").replaceChildren(
    element("h2", "", drawn.length === 1 ? "1 model" : `${drawn.length} models and tables`),
    element("p", "aside", help),
    ...(data.plan
      ? section(
          `The plan for ${data.plan.environment}`,
          planned.length > 0 ? planned : paragraph("", "It changes no model."),
        )
      : []),
    ...section("Schemas", folders),
  );
}

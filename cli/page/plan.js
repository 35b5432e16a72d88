// What a saved plan changes and computes.

import { changes, data, positions, sortOf, tasks, whole } from "./data.js";
import { badge, element, list, listSection, paragraph, row, section } from "./dom.js";

/** @import {Change, Model} from "./data.js" */

const MOST_NAMED = 5;
const FIRST_PLANNED = 20;
const HEADINGS = [
  ["added", "Added"],
  ["removed", "Removed"],
  ["direct", "Directly modified"],
  ["indirect", "Indirectly modified"],
  ["metadata", "Metadata modified"],
  ["restated", "Restated"],
];
const DIFF_CLASSES = new Map([
  ["+", "inserted"],
  ["-", "deleted"],
]);

/** The warning that the plan and the graph are of different files, if they are. */
export function staleness() {
  const differing = data.plan?.differing ?? [];
  if (differing.length === 0) return null;
  const rest = differing.length > MOST_NAMED ? ` and ${differing.length - MOST_NAMED} more` : "";
  const names = differing.slice(0, MOST_NAMED).join(", ") + rest;
  return `The files differ from the plan in ${names}. The graph and SQL are those of the files.`;
}

/** @param {string} name */
function taskOf(name) {
  const task = tasks.get(name);
  return task && element("span", "task", `To compute: ${task}`);
}

/**
 * The outcome of a model that is added or restated is only its kind.
 * @param {Change} change
 */
const outcomeOf = ({ outcome }) => (/^[A-Z_0-9]+$/.test(outcome) ? "" : outcome);

/** @param {string} name */
function plannedRow(name) {
  const node = positions.get(name);
  const change = changes.get(name);
  return row(name, {
    spot: node === undefined ? null : whole(node),
    aside: change && badge(sortOf(change)),
    notes: [change && outcomeOf(change), taskOf(name)],
  });
}

/** The sections of the overview, under the terminal's headings. */
export function planOverview() {
  const plan = data.plan;
  if (!plan) return null;
  const sections = HEADINGS.map(([kind, title]) => {
    const names = plan.changes.filter((change) => change.kind === kind).map((change) => change.model);
    return listSection(title, names, plannedRow, FIRST_PLANNED);
  });
  const unchanged = [...tasks.keys()].filter((name) => !changes.has(name));
  return element(
    "div",
    "",
    element("h3", "", plan.title),
    paragraph("aside", plan.changes.length === 0 && "It changes no model."),
    paragraph("aside prose", plan.no_work),
    ...sections,
    listSection("Unchanged, and to compute", unchanged, plannedRow, FIRST_PLANNED),
    listSection("Left for later", plan.waits, (wait) => element("p", "aside", wait)),
  );
}

/** @param {Model} model */
export function planSummary({ name }) {
  const change = changes.get(name);
  const differs = data.plan?.differing.includes(name);
  if (!change && !differs && !tasks.has(name)) return null;
  return section(
    "In the plan",
    null,
    paragraph("warning", differs && "Its file differs from the plan. The SQL here is the file's, not the plan's."),
    change && element("p", "", badge(sortOf(change)), " ", outcomeOf(change)),
    paragraph("", taskOf(name)),
    change && list(change.notes, (note) => element("p", "aside", note)),
  );
}

/** @param {Model} model */
export function planDiff({ name }) {
  const lines = changes.get(name)?.diff?.trimEnd().split("\n");
  if (!lines) return null;
  const diff = element("pre", "");
  for (const line of lines) diff.append(element("span", DIFF_CLASSES.get(line[0]) ?? "", `${line}\n`));
  return section("The plan's diff", null, diff);
}

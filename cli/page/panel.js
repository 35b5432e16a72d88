// The panel for a model, and for a column. What the selection is linked to comes before any long list.

import { addressOf } from "./address.js";
import { briefKindOf, children, columnOf, count, kindOf, nameOf, nodes, propertyOf, whole } from "./data.js";
import { element, facts, heading, label, link, listSection, paragraph, row, section } from "./dom.js";
import { planDiff, planSummary } from "./plan.js";
import { causeOf, freshnessFacts, recentRuns } from "./standing.js";

/**
 * @import {Audit, Column, Model, Spot, Test} from "./data.js"
 * @import {Lineage, Step} from "./lineage.js"
 */

const FIRST_COLUMNS = 12;
const FIRST_AUDITS = 5;
/** The properties that are shown in a place of their own. */
const SHOWN_APART = ["owner", "cron", "cron_tz", "audits"];

/** @param {Model} model */
function scheduleOf(model) {
  const zone = propertyOf(model, "cron_tz");
  return zone ? `${propertyOf(model, "cron")} (${zone})` : propertyOf(model, "cron");
}

/** @param {Model} model */
function checksOf({ audits, tests }) {
  return (
    audits.length + tests.length > 0 &&
    `${count(audits.length, "audit", "audits")}, ${count(tests.length, "test", "tests")}`
  );
}

/** @param {number} node */
function modelRow(node) {
  const model = nodes[node];
  return row(model.name, { spot: whole(node), aside: model.place ? briefKindOf(model) : "not selected" });
}

/** @param {Spot} chosen */
function columnsSection([node, part]) {
  const { columns, has_all_columns } = nodes[node];
  /** @type {(entry: [number, Column]) => HTMLElement} */
  const columnRow = ([column, { name, type, description }]) => {
    const className = column === part ? "brief chosen" : "brief";
    return row(name, { spot: [node, column], aside: type, notes: [description], className });
  };
  const title = has_all_columns ? "Columns" : "Columns that other models name";
  return listSection(title, [...columns.entries()], columnRow, FIRST_COLUMNS);
}

/** @param {Audit} audit */
const auditRow = (audit) => row(audit.name, { aside: audit.blocking ? "blocks" : "warns", notes: [audit.arguments] });

/** @param {Test} test */
const testRow = (test) => row(test.name, { notes: [test.description, test.path] });

/** @param {Model} model */
function propertiesSection({ properties }) {
  const others = properties.filter(([name]) => !SHOWN_APART.includes(name));
  return others.length > 0 && section("Properties", null, facts(others.map(([name, value]) => [name, label(value)])));
}

/** @param {Model} model */
const sqlSection = ({ sql }) => sql && section("SQL", null, element("pre", "", sql));

/** @param {Model} model */
const doubtOf = ({ untraced }) => paragraph("warning", untraced && `Its columns are not traced: ${untraced}.`);

/** @param {number} node */
function modelPanel(node) {
  const model = nodes[node];
  return element(
    "article",
    "",
    element("nav", "", link("#", "", "Overview")),
    heading(model.name),
    paragraph("aside", kindOf(model)),
    paragraph("description prose", model.description),
    facts([
      ["Owner", propertyOf(model, "owner")],
      ["Schedule", scheduleOf(model)],
      ["Checks", checksOf(model)],
      ...freshnessFacts(model),
    ]),
    causeOf(model),
    planSummary(model),
    listSection("Reads", model.parents, modelRow),
    listSection("Read by", children[node], modelRow),
    planDiff(model),
    columnsSection(whole(node)),
    doubtOf(model),
    recentRuns(model),
    listSection("Audits", model.audits, auditRow, FIRST_AUDITS),
    listSection("Tests", model.tests, testRow),
    propertiesSection(model),
    sqlSection(model),
  );
}

/**
 * How a step comes to be in the lineage of a column.
 * @type {(step: Step, chosen: Spot) => string}
 */
function wayOf({ from, to }, chosen) {
  const model = nodes[from[0]].name;
  if (from[1] === "rows" && to[1] !== "rows") return `filters, joins or groups ${model}`;
  return from[0] === chosen[0] ? "" : `through ${model}`;
}

/** @type {(step: Step, chosen: Spot) => HTMLElement} */
function stepRow(step, chosen) {
  const [node, part] = step.to;
  const doubt = part === "whole" ? "possibly" : nodes[node].untraced && "not traced";
  return row(nameOf(step.to), {
    spot: step.to,
    aside: nodes[node].place ? doubt : "not selected",
    notes: [wayOf(step, chosen)],
    className: step.isIndirect ? "indirect" : "direct",
  });
}

/** @type {(column: Column, lineage: Lineage) => HTMLElement} */
function columnPanel(column, { chosen, upstream, downstream }) {
  const model = nodes[chosen[0]];
  /** @type {(title: string, steps: Step[], isIndirect: boolean) => ?HTMLElement} */
  const linked = (title, steps, isIndirect) => {
    const kept = steps.filter((step) => step.isIndirect === isIndirect);
    return listSection(title, kept, (step) => stepRow(step, chosen), 5);
  };
  const above = upstream.arrivals.filter(({ to }) => to[1] !== "rows");
  const links = [
    linked("Computed from", above, false),
    linked("Goes into", downstream.arrivals, false),
    linked("Its rows are decided by", above, true),
    linked("Decides the rows of", downstream.arrivals, true),
  ];
  return element(
    "article",
    "",
    element("nav", "", link("#", "", "Overview"), " / ", link(addressOf(whole(chosen[0])), "", label(model.name))),
    heading(column.name),
    paragraph("aside", ["column", column.type].filter(Boolean).join(" · ")),
    paragraph("description prose", column.description),
    doubtOf(model),
    ...links,
    paragraph("aside", !links.some(Boolean) && "No other column is linked to this one."),
    columnsSection(chosen),
    sqlSection(model),
  );
}

/** @param {Lineage} lineage */
export function panelOf(lineage) {
  const column = columnOf(lineage.chosen);
  return column ? columnPanel(column, lineage) : modelPanel(lineage.chosen[0]);
}

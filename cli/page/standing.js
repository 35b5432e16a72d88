// What the warehouse said of an environment when the page was written: freshness and runs.

import { count, data, drawn, nodes, whole } from "./data.js";
import { badge, element, listSection, paragraph, row, section } from "./dom.js";

/**
 * @import {Model, Run} from "./data.js"
 * @import {Content} from "./dom.js"
 */

const HEALTHS = ["failed", "blocked", "late", "waiting", "fresh"];
const KINDS_WITHOUT_TABLE = ["EXTERNAL", "EMBEDDED", "AUDIT"];

const { state, environment, at } = data.standing;

/** @param {?string | undefined} time */
const inUtc = (time) => time && `${time.replace(/:00$/, "")} UTC`;

/**
 * For the list of facts about a model.
 * @type {(model: Model) => [string, Content][]}
 */
export function freshnessFacts({ kind, status }) {
  const isAbsent = state === "read" && !KINDS_WITHOUT_TABLE.includes(kind);
  if (!status) return [["Freshness", isAbsent && `not in ${environment} yet`]];
  const when = `in ${environment} at ${inUtc(at)}`;
  return [
    ["Freshness", element("span", "", badge(status.health), element("span", "aside", ` ${when}`))],
    [kind === "EXTERNAL" ? "Latest row" : "Data until", inUtc(status.reaches)],
    ["Next due", inUtc(status.next_due)],
  ];
}

/** @param {Model} model */
export const causeOf = ({ status }) => status && paragraph(`cause prose ${status.health}`, status.cause);

/** @param {Run} run */
function runRow({ id, started_at, outcome, task, rows, seconds, error, findings }) {
  const measures = [task, rows !== null && count(rows, "row", "rows"), `${seconds.toFixed(2)} s`, `run ${id}`];
  const problems =
    error ?? (findings.length > 0 && [`${count(findings.length, "audit", "audits")} warned:`, ...findings].join("\n"));
  return row(`${started_at} UTC`, {
    aside: badge(outcome),
    notes: [measures.filter(Boolean).join(" · "), problems && element("span", `cause prose ${outcome}`, problems)],
  });
}

/** @param {Model} model */
export function recentRuns({ status, runs }) {
  if (runs.length > 0) return listSection("Recent runs", runs, runRow);
  return status && section("Recent runs", 0, paragraph("aside", `None in the history of ${environment}.`));
}

/** @param {number} node */
function troubleRow(node) {
  const { name, status } = nodes[node];
  return row(name, {
    spot: whole(node),
    aside: status && badge(status.health),
    notes: [status?.cause],
    className: "brief",
  });
}

export function standingOverview() {
  if (state === "left out") return null;
  if (state === "unplanned") return paragraph("aside", `There is no ${environment} yet, so no freshness and no runs.`);
  if (state === "unreadable") return paragraph("warning", "The warehouse could not be read for freshness and runs.");
  const groups = HEALTHS.map((health) => drawn.filter((node) => nodes[node].status?.health === health));
  const tallies = groups.map(({ length }, at) => length > 0 && badge(HEALTHS[at], `${length} ${HEALTHS[at]}`));
  const troubled = groups.flat().filter((node) => nodes[node].status?.needs_attention);
  return element(
    "div",
    "",
    data.plan && element("h3", "", "Freshness"),
    element("p", "badges", ...tallies),
    paragraph("aside", `In ${environment}, as of ${inUtc(at)}.`),
    listSection("Needs attention", troubled, troubleRow, 5),
  );
}

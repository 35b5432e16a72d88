// Explains the lines and colours that the graph has at present.

import { byId, element } from "./dom.js";
import { shape } from "./draw.js";

/** @import {Spot} from "./data.js" */

const COLUMN_LINES = [
  ["direct", "direct: values"],
  ["indirect", "indirect: filters, joins, groups"],
  ["possible", "possible: not traced"],
];
const MODEL_LINES = [
  ["direct", "next to it"],
  ["further", "further away"],
];
const CHANGES = [
  ["added", "added"],
  ["breaking", "breaking: can alter what readers get"],
  ["non-breaking", "non-breaking: readers keep their tables"],
  ["forward-only", "forward-only: history is kept"],
  ["restated", "restated: computed again"],
  ["metadata", "metadata only"],
];
const KINDS = ["external", "seed", "view", "embedded", "full", "incremental", "scd", "custom", "audit"];

/**
 * It reads the graph, so it comes after drawing.
 * @param {?Spot} chosen
 */
export function explain(chosen) {
  /** @type {(selector: string, entries: string[][], sample: (name: string) => Element) => HTMLElement[]} */
  const keys = (selector, entries, sample) =>
    entries
      .filter(([name]) => byId("scene").querySelector(`${selector}.${name}`))
      .map(([name, meaning = name]) => element("span", "key", sample(name), meaning));
  /** @param {string} name */
  const line = (name) => shape("svg", { width: 24, height: 8 }, shape("path", { class: `line ${name}`, d: "M0 4h24" }));

  const lines = keys(".edge", chosen?.[1] === "whole" ? MODEL_LINES : COLUMN_LINES, line);
  const colours = keys(".node", CHANGES, (name) => element("span", `swatch ${name}`));
  const kinds = KINDS.map((kind) => [kind]);
  const dots = lines.length + colours.length > 0 ? [] : keys(".node", kinds, (name) => element("span", `bead ${name}`));
  byId("legend").replaceChildren(...lines, ...colours, ...dots);
}

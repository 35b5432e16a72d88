// The pieces that the panel is made of. What comes from the project only ever becomes text nodes.

import { addressOf } from "./address.js";
import { nodes } from "./data.js";

/**
 * @import {Spot} from "./data.js"
 * @typedef {Node | string | false | null | undefined} Content What is not a node or some text is left out.
 * @typedef {{spot?: ?Spot, aside?: Content, notes?: Content[], className?: string}} RowOptions
 */

/** How much of a list is shown at first, and how much more on each request. */
const FIRST_LISTED = 8;
const NEXT_LISTED = 200;

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @type {(tag: string, className: string, ...content: Content[]) => HTMLElement} */
export function element(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const part of content) if (part) made.append(part);
  return made;
}

/** @type {(className: string, text: Content) => ?HTMLElement} */
export const paragraph = (className, text) => (text ? element("p", className, text) : null);

/**
 * A word that is coloured by the class of its name.
 * @type {(word: string, text?: string) => HTMLElement}
 */
export const badge = (word, text = word) => element("span", `badge ${word}`, text);

/**
 * A name that breaks after its dots and underscores, if it has to break.
 * @param {string} name
 */
export function label(name) {
  const made = element("span", "label");
  for (const part of name.split(/(?<=[._])/)) made.append(part, element("wbr", ""));
  return made;
}

/** @type {(address: string, className: string, ...content: Content[]) => HTMLElement} */
export function link(address, className, ...content) {
  const made = element("a", className, ...content);
  made.setAttribute("href", address);
  return made;
}

/**
 * A name with a word beside it and notes beneath. It links to its spot, if that is drawn.
 * @type {(name: string, options?: RowOptions) => HTMLElement}
 */
export function row(name, { spot, aside, notes = [], className = "" } = {}) {
  const lines = notes.map((note) => note && element("span", "note", note));
  const content = [label(name), aside && element("span", "aside", aside), ...lines];
  return spot && nodes[spot[0]].place
    ? link(addressOf(spot), `row ${className}`, ...content)
    : element("div", `row ${className}`, ...content);
}

/**
 * A list that makes only its first rows, and has a button for more.
 * @type {<Item>(items: Item[], render: (item: Item) => HTMLElement, first?: number) => HTMLElement}
 */
export function list(items, render, first = FIRST_LISTED) {
  const more = element("button", "more");
  const made = element("div", "list", more);
  let shown = 0;
  /** @param {number} number */
  const extend = (number) => {
    const rows = items.slice(shown, shown + number).map(render);
    more.before(...rows);
    shown += rows.length;
    const left = items.length - shown;
    more.textContent = left > NEXT_LISTED ? `Show ${NEXT_LISTED} more of ${left}` : `Show ${left} more`;
    if (left === 0) more.remove();
    return rows;
  };
  more.addEventListener("click", () => {
    const [next] = extend(NEXT_LISTED);
    if (next.tabIndex < 0) next.tabIndex = -1;
    next.focus();
  });
  // The button would take the room of one more row.
  extend(items.length === first + 1 ? items.length : first);
  return made;
}

/** @type {(title: string, number: ?number, ...content: Content[]) => HTMLElement} */
export function folded(title, number, ...content) {
  const tally = number !== null && element("span", "tally", number.toLocaleString("en"));
  const made = element("details", "", element("summary", "", label(title), tally), ...content);
  made.dataset.title = title;
  return made;
}

/** @type {(title: string, number: ?number, ...content: Content[]) => HTMLElement} */
export function section(title, number, ...content) {
  const made = folded(title, number, ...content);
  made.className = "section";
  made.setAttribute("open", "");
  return made;
}

/**
 * A section with a list, or nothing if that would be empty.
 * @type {<Item>(title: string, items: Item[], render: (item: Item) => HTMLElement, first?: number) => ?HTMLElement}
 */
export function listSection(title, items, render, first) {
  return items.length > 0 ? section(title, items.length, list(items, render, first)) : null;
}

/**
 * Names with their values, leaving out those that have none.
 * @param {[string, Content][]} pairs
 */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  const cells = known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
  return cells.length > 0 ? element("dl", "", ...cells) : null;
}

/**
 * The title of what the panel shows, which takes the focus when that changes.
 * @param {string} text
 */
export function heading(text) {
  const made = element("h2", "", label(text));
  made.tabIndex = -1;
  return made;
}

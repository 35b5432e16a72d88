// Finds models and columns by their names and descriptions, and models by their owners and tags too.

import { briefKindOf, columnOf, count, drawn, nameOf, nodes, propertyOf, whole } from "./data.js";
import { byId, element, list, row } from "./dom.js";

/**
 * @import {Spot} from "./data.js"
 * @typedef {{spot: Spot, name: string, prose: string}} Entry Its texts are in lower case.
 */

const FIRST_MATCHES = 50;
/** How many characters of a description are shown before the word that was found. */
const LEAD = 30;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const matches = byId("matches");

/** @param {Spot} spot */
function proseOf(spot) {
  const column = columnOf(spot);
  if (column) return column.description ?? "";
  const model = nodes[spot[0]];
  return [model.description, propertyOf(model, "owner"), propertyOf(model, "tags")].filter(Boolean).join(" · ");
}

/** @type {Entry[]} */
const entries = drawn
  .flatMap((node) => [whole(node), ...nodes[node].columns.map((_, column) => /** @type {Spot} */ ([node, column]))])
  .map((spot) => ({ spot, name: nameOf(spot).toLowerCase(), prose: proseOf(spot).toLowerCase() }));

/**
 * Where an entry comes among the matches, or -1: names before prose, models before columns, whole names before parts.
 * @type {(entry: Entry, words: string[]) => number}
 */
function placeOf({ spot, name, prose }, words) {
  if (!words.every((word) => name.includes(word) || prose.includes(word))) return -1;
  const column = columnOf(spot);
  // Its model's name alone does not make a column match.
  const start = column ? name.length - column.name.length : 0;
  const isOwn = words.some((word) => name.includes(word, start - word.length + 1) || prose.includes(word));
  if (!isOwn) return -1;
  if (!words.every((word) => name.includes(word))) return column ? 5 : 4;
  const isWhole = `.${name}`.endsWith(`.${words.join(" ")}`);
  return (column ? 2 : 0) + (isWhole ? 0 : 1);
}

/** @param {string[]} words */
function find(words) {
  /** @type {Entry[][]} */
  const places = [];
  for (const entry of entries) {
    const place = placeOf(entry, words);
    if (place < 0) continue;
    places[place] ??= [];
    places[place].push(entry);
  }
  return places.flat();
}

/** @type {(entry: Entry, words: string[]) => HTMLElement} */
function matchRow({ spot, prose }, words) {
  const start = (words.map((word) => prose.indexOf(word)).find((at) => at >= 0) ?? 0) - LEAD;
  const excerpt = start > 0 ? `…${proseOf(spot).slice(start)}` : proseOf(spot);
  const aside = columnOf(spot) ? "column" : briefKindOf(nodes[spot[0]]);
  const made = row(nameOf(spot), { spot, aside, notes: [excerpt], className: "brief" });
  made.id = `match-${spot.join("-")}`;
  made.role = "option";
  made.tabIndex = -1;
  return made;
}

/** @param {boolean} isOpen */
function showMatches(isOpen) {
  matches.hidden = !isOpen;
  search.ariaExpanded = String(isOpen);
}

/** @param {Element | null | undefined} match */
function point(match) {
  if (!(match instanceof HTMLAnchorElement)) return;
  matches.querySelector(".chosen")?.classList.remove("chosen");
  match.classList.add("chosen");
  match.scrollIntoView({ block: "nearest" });
  search.setAttribute("aria-activedescendant", match.id);
}

function suggest() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = words.length > 0 ? find(words) : [];
  matches.replaceChildren(
    element("p", "aside", found.length > 0 ? count(found.length, "match", "matches") : "Nothing matches."),
    list(found, (entry) => matchRow(entry, words), FIRST_MATCHES),
  );
  showMatches(words.length > 0);
  matches.scrollTop = 0;
  point(matches.querySelector("a"));
}

/** @param {KeyboardEvent} event */
function steer(event) {
  const current = matches.querySelector("a.chosen");
  if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  if (!(current instanceof HTMLElement)) return;
  if (event.key === "Enter") return current.click();
  if (event.key === "ArrowUp") return point(current.previousElementSibling);
  if (current.nextElementSibling instanceof HTMLButtonElement) current.nextElementSibling.click();
  point(current.nextElementSibling);
}

/** @param {() => void} leave Gives the focus to something else. */
export function listenToSearch(leave) {
  const finder = byId("finder");
  search.addEventListener("input", suggest);
  search.addEventListener("focus", () => matches.hidden && suggest());
  finder.addEventListener("keydown", (event) => {
    if (event.target === search) steer(event);
    if (event.key !== "Escape") return;
    event.stopPropagation();
    leave();
  });
  // The first of some more matches is given the focus, which stays in the field.
  matches.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLAnchorElement)) return;
    point(target);
    search.focus();
  });
  document.addEventListener("focusin", (event) => event.composedPath().includes(finder) || showMatches(false));
  document.addEventListener("click", (event) => event.composedPath().includes(finder) || showMatches(false));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
}

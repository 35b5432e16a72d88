// Search, and the selection. The address holds the selection, so links and the back button work.

import { draw, fit, listen, reveal, zoom } from "./canvas.js";
import {
  byId,
  childrenOf,
  data,
  drawn,
  kindOf,
  nameOf,
  nodes,
  positions,
  readersOf,
  sourcesOf,
  walk,
} from "./graph.js";
import { addressOf, describe, element, overview, row } from "./panel.js";

/** @import {Spot} from "./graph.js" */

const MOST_MATCHES = 50;
/** With more models than this, a selection hides the unrelated ones unless the reader says otherwise. */
const CROWDED = 60;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const isolate = /** @type {HTMLInputElement} */ (byId("isolate"));
const matches = byId("matches");

/** @returns {?Spot} */
function selection() {
  try {
    const [name, columnName] = location.hash.slice(1).split("/").map(decodeURIComponent);
    const node = positions.get(name);
    if (node === undefined || !data.places[node]) return null;
    const column = nodes[node].columns.findIndex((column) => column.name === columnName);
    return [node, column < 0 ? null : column];
  } catch {
    return null;
  }
}

/** @param {boolean} hasMoved Whether models are now in other places. */
function show(hasMoved) {
  const chosen = selection();
  matches.hidden = true;
  if (chosen) {
    const upstream = walk(chosen, sourcesOf);
    const downstream = walk(chosen, chosen[1] === null ? childrenOf : readersOf);
    const steps = upstream.steps.map(([child, parent]) => /** @type {[Spot, Spot]} */ ([parent, child]));
    const spots = [chosen, ...upstream.spots, ...downstream.spots];
    draw({ chosen, spots, steps: steps.concat(downstream.steps) }, isolate.checked);
    describe(chosen, upstream.spots, downstream.spots);
  } else {
    draw(null, false);
    overview();
  }
  if (hasMoved) fit("legibly");
  if (chosen) reveal(chosen[0]);
}

/**
 * Exact names first, then other models, models with such a tag, and columns.
 * @type {(query: string) => Spot[]}
 */
function find(query) {
  /** @type {Spot[][]} */
  const [exact, named, tagged, columns] = [[], [], [], []];
  for (const node of drawn) {
    const name = nodes[node].name.toLowerCase();
    const tags = nodes[node].properties.find(([property]) => property === "tags")?.[1] ?? "";
    if (name === query || name.endsWith(`.${query}`)) exact.push([node, null]);
    else if (name.includes(query)) named.push([node, null]);
    else if (tags.toLowerCase().includes(query)) tagged.push([node, null]);
    for (const column of nodes[node].columns.keys()) {
      const start = Math.max(0, name.length + 2 - query.length);
      if (nameOf([node, column]).toLowerCase().includes(query, start)) columns.push([node, column]);
    }
  }
  return exact.concat(named, tagged, columns);
}

function suggest() {
  const query = search.value.trim().toLowerCase();
  const found = query ? find(query) : [];
  const rows = found
    .slice(0, MOST_MATCHES)
    .map((spot) => row(spot, nameOf(spot), spot[1] === null ? kindOf(nodes[spot[0]]) : "column"));
  rows[0]?.classList.add("chosen");
  matches.replaceChildren(...rows);
  if (found.length === 0) matches.append(element("p", "aside", "Nothing matches."));
  if (found.length > rows.length) matches.append(element("p", "aside", `and ${found.length - rows.length} more`));
  matches.hidden = !query;
}

/** @param {KeyboardEvent} event */
function chooseMatch(event) {
  const current = matches.querySelector("a.chosen");
  if (!(current instanceof HTMLElement) || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") return current.click();
  const next = event.key === "ArrowDown" ? current.nextElementSibling : current.previousElementSibling;
  if (!(next instanceof HTMLAnchorElement)) return;
  current.classList.remove("chosen");
  next.classList.add("chosen");
  next.scrollIntoView({ block: "nearest" });
}

search.addEventListener("input", suggest);
search.addEventListener("focus", suggest);
search.addEventListener("keydown", chooseMatch);
document.addEventListener("click", (event) => {
  if (event.target !== search) matches.hidden = true;
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    if (matches.hidden) location.hash = "";
    matches.hidden = true;
  } else if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
byId("fit").addEventListener("click", () => fit("all"));
byId("zoom-in").addEventListener("click", () => zoom(1.4));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
isolate.addEventListener("change", () => show(true));
addEventListener("hashchange", () => show(isolate.checked));
listen((node) => {
  location.hash = node === null ? "" : addressOf([node, null]);
});

document.title = `${data.title} · sqlweir`;
byId("title").textContent = data.title;
isolate.checked = drawn.length > CROWDED;
show(true);

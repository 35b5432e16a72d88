// Shows what the address selects, so that links work, and returns to each entry of the history as it was left.

import { addressOf, destinationOf } from "./address.js";
import { arrange } from "./arrange.js";
import { changes, columnOf, data, drawn, nameOf, nodes, whole } from "./data.js";
import { byId, element } from "./dom.js";
import { draw } from "./draw.js";
import { ignoreSecondClicks, listenToGestures, ZOOM_STEP } from "./gestures.js";
import { explain } from "./legend.js";
import { nearest, trace } from "./lineage.js";
import { overview } from "./overview.js";
import { panelOf } from "./panel.js";
import { staleness } from "./plan.js";
import { listenToSearch } from "./search.js";
import { areInSight, canvas, currentView, fitLegibly, frame, look, viewOf, zoom } from "./view.js";

/**
 * @import {Arrangement, Box, Scope} from "./arrange.js"
 * @import {Lineage} from "./lineage.js"
 * @import {View} from "./view.js"
 * @typedef {{scope: Scope, withRows: boolean, view: View, content: Element, scroll: number, focus: ?Element}} Visit
 */

/** With more models than this, a selection hides the unrelated ones unless the reader says otherwise. */
const CROWDED = 60;
const MOST_VISITS = 100;
/** @type {Scope[]} From the widest. */
const SCOPES = ["all", "related", "nearest"];

const panel = byId("panel");
const withRows = /** @type {HTMLInputElement} */ (byId("with-rows"));
/** @type {Map<number, Visit>} By the key that each entry of the history has as its state. */
const visits = new Map();
let visitKey = 0;
/** @type {?Scope} The one that the reader has asked for. */
let preferredScope = null;
/** @type {{scope: Scope, lineage: ?Lineage, arrangement: Arrangement}} */
let shown = { scope: "all", lineage: null, arrangement: { boxes: new Map(), edges: [] } };

/**
 * The boxes of the selection, and then of what is next to it.
 * @type {(arrangement: Arrangement, lineage: Lineage) => Box[]}
 */
function nearBoxes({ boxes }, { chosen, upstream, downstream }) {
  const near = [chosen[0], ...nearest(chosen, upstream), ...nearest(chosen, downstream)];
  return near.flatMap((node) => boxes.get(node) ?? []);
}

/**
 * The widest scope in which the selection can be read together with what is next to it.
 * @type {(lineage: Lineage) => Scope}
 */
function scopeFor(lineage) {
  const candidates = drawn.length > CROWDED ? SCOPES.slice(1) : SCOPES;
  return candidates.find((scope) => fitLegibly(nearBoxes(arrange(scope, lineage), lineage))) ?? "nearest";
}

/** @type {(lineage: ?Lineage, wanted: ?Scope) => void} */
function showGraph(lineage, wanted) {
  byId("scopes").hidden = !lineage;
  byId("rows-option").hidden = !lineage || !columnOf(lineage.chosen);
  const scope = lineage ? (wanted ?? scopeFor(lineage)) : "all";
  for (const other of SCOPES) byId(`scope-${other}`).ariaPressed = String(other === scope);
  shown = { scope, lineage, arrangement: arrange(scope, lineage) };
  draw(shown.arrangement, lineage);
  explain(lineage?.chosen ?? null);
}

/** What has to be in sight: the selection and what is next to it, or else the plan, or else where the graph starts. */
function wantedBoxes() {
  const { arrangement, lineage } = shown;
  if (lineage) {
    const near = nearBoxes(arrangement, lineage);
    const withParents = near.filter((box) => box.x <= near[0].x);
    return [near, withParents].find(fitLegibly) ?? near.slice(0, 1);
  }
  const planned = [...arrangement.boxes].filter(([node]) => changes.has(nodes[node].name));
  if (planned.length > 0) return planned.map(([, box]) => box);
  const sources = [...arrangement.boxes.values()].filter((box) => box.x === 0);
  return sources.sort((one, other) => Math.abs(one.y) - Math.abs(other.y)).slice(0, 1);
}

const reveal = () => frame([...shown.arrangement.boxes.values()], wantedBoxes());

/** @param {boolean} isOpen */
function showPanel(isOpen) {
  panel.hidden = !isOpen;
  byId("panel-toggle").ariaExpanded = String(isOpen);
}

function focusPanel() {
  (panel.hidden ? canvas : panel.querySelector("h2"))?.focus({ preventScroll: true });
}

/** Reads the address, and says what is amiss with it or with the plan. */
function selection() {
  const { spot, problem } = destinationOf(location.hash);
  const notices = [staleness(), problem].flatMap((text) => (text ? element("p", "warning", text) : []));
  byId("notices").replaceChildren(...notices);
  document.title = `${spot ? `${nameOf(spot)} · ` : ""}${data.title} · sqlweir`;
  return spot && trace(spot, withRows.checked);
}

/** @param {?Lineage} lineage */
function show(lineage) {
  const before = shown.arrangement;
  panel.replaceChildren(lineage ? panelOf(lineage) : overview);
  panel.scrollTop = 0;
  showGraph(lineage, preferredScope);
  const staysPut = shown.arrangement === before && (!lineage || areInSight(nearBoxes(before, lineage)));
  if (!staysPut) reveal();
}

/** @param {Visit} visit */
function revisit(visit) {
  withRows.checked = visit.withRows;
  showGraph(selection(), visit.scope);
  look(visit.view);
  panel.replaceChildren(visit.content);
  panel.scrollTop = visit.scroll;
  if (visit.focus instanceof HTMLElement) visit.focus.focus({ preventScroll: true });
}

function rememberVisit() {
  const content = panel.firstElementChild;
  if (!content) return;
  const focus = content.contains(document.activeElement) ? document.activeElement : null;
  const view = currentView();
  visits.delete(visitKey);
  visits.set(visitKey, {
    scope: shown.scope,
    withRows: withRows.checked,
    view,
    content,
    scroll: panel.scrollTop,
    focus,
  });
  for (const key of [...visits.keys()].slice(0, -MOST_VISITS)) visits.delete(key);
}

function followAddress() {
  const takesFocus = document.activeElement?.closest("#panel, #finder");
  rememberVisit();
  visitKey = history.state ?? Math.random();
  history.replaceState(visitKey, "");
  const visit = visits.get(visitKey);
  if (visit) {
    revisit(visit);
  } else {
    const lineage = selection();
    if (lineage) showPanel(true);
    show(lineage);
  }
  if (takesFocus && !panel.contains(document.activeElement)) focusPanel();
}

/** @param {string} address */
function goTo(address) {
  if (address !== (location.hash || "#")) location.hash = address;
}

/**
 * A link to where the page is already changes no address, and still has to show it.
 * @param {MouseEvent} event
 */
function followLinkInPlace(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || link.hash !== location.hash || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  showPanel(true);
  reveal();
  panel.scrollTop = 0;
  focusPanel();
}

/** @type {(id: string, action: () => void) => void} */
const onClick = (id, action) => byId(id).addEventListener("click", action);
const fitAll = () => look(viewOf([...shown.arrangement.boxes.values()]));

onClick("fit", fitAll);
onClick("zoom-in", () => zoom(ZOOM_STEP));
onClick("zoom-out", () => zoom(1 / ZOOM_STEP));
onClick("panel-toggle", () => showPanel(panel.hidden !== false));
onClick("with-rows", () => show(selection()));
for (const scope of SCOPES) {
  onClick(`scope-${scope}`, () => {
    preferredScope = scope;
    showGraph(shown.lineage, scope);
    reveal();
  });
}
document.addEventListener("click", followLinkInPlace);
document.addEventListener("keydown", (event) => event.key === "Escape" && goTo("#"));
addEventListener("hashchange", followAddress);
new ResizeObserver(() => look(currentView())).observe(canvas);
ignoreSecondClicks();
listenToGestures((node) => {
  if (node !== null) showPanel(true);
  goTo(node === null ? "#" : addressOf(whole(node)));
}, fitAll);
listenToSearch(focusPanel);

byId("title").textContent = data.title;
followAddress();

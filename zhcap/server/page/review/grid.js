// The folder as a grid. Only the rows near the window exist, however many photos there are.

import { announce, byId, on, onPress } from "../dom.js";
import { showConfidence } from "../parts.js";
import { write } from "../script.js";
import { complain, copyOf, say } from "../words.js";
import { entryOf, load } from "./entries.js";
import { edits } from "./outbox.js";
import { release, showPicture } from "./pictures.js";

const THUMBNAIL = 440;
const SPARE_ROWS = 1;
const FETCH_MS = 80; // While scrolling, what flies past between two fetches is never asked for.
const grid = byId("grid");
const tiles = new Map(); // By place in the list.
let ids = [];
let current = 0; // The tile that Tab stops at.
let columns, rowHeight, fetching;

export const nearby = () => [...tiles.keys()].sort((a, b) => a - b).map((place) => ids[place]);

export function showList(list) {
  for (const place of [...tiles.keys()]) if (list[place] !== ids[place]) drop(place);
  ids = list;
  current = Math.max(0, Math.min(current, ids.length - 1));
  arrange();
}

export function focusTile(place) {
  if (!ids.length) return;
  current = Math.max(0, Math.min(place, ids.length - 1));
  arrange();
  tiles.get(current)?.firstElementChild.focus({ preventScroll: true });
  tiles.get(current)?.scrollIntoView({ block: "nearest" });
}

function arrange() {
  if (!grid.clientWidth) return;
  const size = (name) => parseFloat(getComputedStyle(grid).getPropertyValue(name));
  const [oldColumns, oldHeight, scrolled] = [columns, rowHeight, -grid.getBoundingClientRect().top];
  columns = Math.max(2, Math.floor(grid.clientWidth / size("--least-width")));
  const width = grid.clientWidth / columns;
  rowHeight = Math.round(0.75 * width + size("--words-height"));
  grid.style.height = `${Math.ceil(ids.length / columns) * rowHeight}px`;
  grid.style.setProperty("--tile-width", `${width}px`);
  grid.style.setProperty("--tile-height", `${rowHeight}px`);
  if (scrolled > 0 && oldHeight && (oldHeight !== rowHeight || oldColumns !== columns)) {
    // The same photos stay in the window.
    scrollBy(0, ((scrolled / oldHeight) * oldColumns * rowHeight) / columns + grid.getBoundingClientRect().top);
  }
  placeTiles(width);
}

function placeTiles(width) {
  const top = -grid.getBoundingClientRect().top;
  const first = columns * Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
  const end = Math.min(ids.length, columns * (Math.ceil((top + innerHeight) / rowHeight) + SPARE_ROWS));
  const wanted = new Set(ids.length ? [current] : []);
  for (let place = first; place < end; place++) wanted.add(place);
  for (const place of [...tiles.keys()]) if (!wanted.has(place)) drop(place);
  for (const place of wanted) {
    const tile = tiles.get(place) ?? add(place);
    tile.style.translate = `${(place % columns) * width}px ${Math.floor(place / columns) * rowHeight}px`;
    tile.firstElementChild.tabIndex = place === current ? 0 : -1;
  }
}

function add(place) {
  const tile = Object.assign(copyOf("tile"), { ariaPosInSet: place + 1, ariaSetSize: ids.length });
  onPress(tile.firstElementChild, () => announce("open", { ids, place: (current = place) }));
  const following = Math.min(...[...tiles.keys()].filter((other) => other > place));
  grid.insertBefore(tile, tiles.get(following) ?? null);
  tiles.set(place, tile);
  fill(tile, entryOf(ids[place]));
  fetching ??= setTimeout(fetchNearby);
  return tile;
}

function drop(place) {
  release(tiles.get(place).querySelector("img"));
  tiles.get(place).remove();
  tiles.delete(place);
}

async function fetchNearby() {
  const asked = nearby();
  await load(asked).catch((error) => complain(byId("review-note"), error));
  fetching = nearby().every((id) => asked.includes(id)) ? null : setTimeout(fetchNearby, FETCH_MS);
}

function fill(tile, entry) {
  if (!entry) return;
  const part = (selector) => tile.querySelector(selector);
  const edit = edits.get(entry.id);
  const caption = edit?.caption ?? entry.caption;
  tile.title = entry.name;
  tile.dataset.state = edit ? "notSaved" : entry.checked ? "checked" : (entry.source ?? "");
  part(".name").textContent = entry.name.split(/[\\/]/).pop();
  write(part(".text"), entry.error ? "" : (caption ?? ""));
  if (entry.error) complain(part(".note"), { key: "reason", message: entry.error });
  else say(part(".note"), caption ? "" : "waiting");
  const { state } = tile.dataset;
  say(part(".badge"), { model: "", sidecar: "onFile" }[state] ?? state);
  showConfidence(part(".confidence"), entry.checked ? null : entry.confidence, "percent");
}

on("entries", () => {
  for (const place of [...tiles.keys()].sort((a, b) => a - b)) {
    const [tile, entry] = [tiles.get(place), entryOf(ids[place])];
    fill(tile, entry);
    if (entry) showPicture(tile.querySelector("img"), entry, THUMBNAIL);
  }
});

grid.onkeydown = (event) => {
  const screen = columns * Math.max(1, Math.floor(innerHeight / rowHeight) - 1);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const step = { ...steps, PageUp: -screen, PageDown: screen, Home: -Infinity, End: Infinity }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  focusTile(current + step);
};
window.addEventListener("scroll", arrange, { passive: true });
window.addEventListener("resize", arrange);
on("shown", arrange);

// The folder's view: its filters, and keeping what is on screen in step with the server.

import { call } from "../api.js";
import { announce, byId, debounced, on, onPress, onSubmit, onTyped, recall, remember, sleep } from "../dom.js";
import { complain, say, sayCount } from "../words.js";
import { openBulk } from "./bulk.js";
import { opened, openEditor } from "./editor.js";
import { load } from "./entries.js";
import { focusTile, nearby, showList } from "./grid.js";
import { edits, resume } from "./outbox.js";

const DEFAULTS = { word: "", keyword: "", state: "all", order: "name" };
const POLL_MS = { busy: 1000, idle: 3000 };
const filters = byId("filters");
const note = byId("review-note");
let ids = [];
let progress, listedAt, request, started;

const report = (error) => error.name === "AbortError" || complain(note, error);
const moment = () => progress && [progress.photos, progress.described, progress.checked].join();

/** The list is a snapshot: no photo moves, or leaves it, while someone is working through it. */
async function list() {
  const changed = [...new FormData(filters)].filter(([name, value]) => value !== DEFAULTS[name]);
  remember({ word: "", keyword: "", state: "", order: "", ...Object.fromEntries(changed) });
  request?.abort();
  const { signal } = (request = new AbortController());
  byId("grid").ariaBusy = byId("open-bulk").disabled = true;
  ({ ids } = await call(`/api/folder/ids?${new URLSearchParams(changed)}`, null, signal));
  byId("grid").ariaBusy = false;
  byId("open-bulk").disabled = !ids.length;
  byId("update").hidden = true;
  listedAt = changed.length ? moment() : null;
  sayCount(byId("listed"), "listed", changed.length && ids.length);
  say(byId("nothing"), ids.length ? "" : changed.length ? "noneMatch" : "emptyFolder");
  showList(ids);
}

async function look(refresh = false) {
  const before = progress;
  const now = await (refresh ? call("/api/folder/refresh", {}) : call("/api/folder"));
  if (before && before.id !== now.id) return location.reload(); // The server has another folder.
  progress = now;
  showProgress(now);
  announce("progress", now);
  if (before && before.listing !== now.listing) await list();
  await load([...opened(), ...nearby()]);
}

function showProgress({ name, path, photos, described, checked, failed }) {
  byId("folder-name").textContent = name;
  byId("train").textContent = `zhcap train --init builtin --data ${path}`;
  say(byId("checked-count"), "checkedOf", checked, photos);
  Object.assign(byId("checked-bar"), { max: photos || 1, value: checked });
  say(byId("describing"), described < photos ? "describing" : "", described, photos);
  byId("failed-choice").hidden = !failed && filters.elements.state.value !== "failed";
  byId("update").hidden = !listedAt || listedAt === moment();
}

async function start() {
  for (const name in DEFAULTS) filters.elements[name].value = recall(name) || DEFAULTS[name];
  await look();
  resume(progress.id);
  await list().catch(report);
  window.addEventListener("focus", () => look(true).catch(report));
  for (let isFirst = true; ; isFirst = false) {
    const isBusy = progress.described < progress.photos || progress.changing;
    await sleep(isBusy ? POLL_MS.busy : POLL_MS.idle);
    if (!document.hidden && !byId("review").hidden) await look(isFirst).catch(report);
  }
}

function filter() {
  say(note);
  list().then(() => scrollTo(0, 0), report);
}

on("connected", ({ reviewing }) => {
  if (reviewing) started ??= start().catch(report);
});
on("open", ({ ids, place }) => {
  say(note);
  openEditor(ids, place, (last, finished) => {
    if (finished) say(note, "lastOne");
    focusTile(last);
    look().catch(report);
  });
});
on("entries", () => {
  sayCount(byId("unsaved"), "unsaved", [...edits.values()].filter((edit) => edit.error).length);
});
for (const event of ["script", "changed"]) on(event, () => progress && look().catch(report));
onTyped(filters, debounced(200, filter));
onSubmit(filters, () => list().then(() => focusTile(0), report));
onPress(byId("update"), filter);
onPress(byId("open-bulk"), () => openBulk(ids));
onPress(byId("unsaved"), () => openEditor([...edits.keys()], 0, () => {}));
filters.elements.keyword.onfocus = () => call("/api/folder/keywords").then(offerKeywords, report);

function offerKeywords({ keywords }) {
  byId("known-keywords").replaceChildren(...keywords.map((word) => new Option(word)));
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || byId("review").hidden || event.target.closest("input, dialog")) return;
  event.preventDefault();
  filters.elements.word.select();
});

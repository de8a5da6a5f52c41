// One change to every photo in the list: a preview as it is typed, then apply, then undo.

import { call } from "../api.js";
import { announce, byId, debounced, on, onPress, onSubmit, onTyped } from "../dom.js";
import { isTraditional } from "../script.js";
import { complain, copyOf, problem, say, sayCount } from "../words.js";
import { flush } from "./outbox.js";

const MOST_PROBLEMS = 100;
const dialog = byId("bulk");
const part = (selector) => dialog.querySelector(selector);
const form = part("form");
let ids, request, previewed, undoable;

export function openBulk(list) {
  ids = list;
  say(part(".scope"), "bulkScope", ids.length);
  dialog.showModal();
  form.elements.text.select();
  clear();
  preview();
}

/** A preview that no longer matches the form cannot be applied. */
function clear() {
  const replaces = form.elements.action.value === "replace";
  request?.abort();
  part(".apply").disabled = true;
  part(".replacement").hidden = !replaces;
  say(part(".what"), replaces ? "find" : "keyword");
  say(part(".summary"), form.elements.text.value ? "working" : "previewHint");
  for (const each of dialog.querySelectorAll(".first, .left-out, details")) each.hidden = true;
  part(".examples").replaceChildren();
}

async function preview() {
  const change = { ...Object.fromEntries(new FormData(form)), ids, traditional: isTraditional() };
  request?.abort();
  if (!change.text) return;
  const { signal } = (request = new AbortController());
  try {
    await flush();
    const { photos, examples, waiting, refused } = (previewed = await call("/api/folder/changes", change, signal));
    say(part(".summary"), "willChange", photos);
    sayCount(part(".first"), "firstShown", examples.length < photos ? examples.length : 0);
    sayCount(part(".left-out"), "notYetSeen", waiting);
    showRefused(part("details"), refused);
    part(".examples").replaceChildren(...examples.map(difference));
    part(".apply").disabled = !photos;
  } catch (error) {
    if (!signal.aborted) complain(part(".summary"), error);
  }
}

/** The part between what the two texts share at each end is marked. */
function difference({ name, before, after }) {
  const [old, fresh] = [[...before], [...after]];
  const shortest = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < shortest && old[start] === fresh[start]) start++;
  while (end < shortest - start && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const item = copyOf("difference");
  const [removed, added] = item.querySelectorAll("del, ins");
  item.querySelector("small").textContent = name;
  removed.textContent = old.slice(start, old.length - end).join("");
  added.textContent = fresh.slice(start, fresh.length - end).join("");
  removed.before(old.slice(0, start).join(""));
  added.after(old.slice(old.length - end).join(""));
  return item;
}

function showRefused(details, refused) {
  const shown = refused.slice(0, MOST_PROBLEMS);
  details.hidden = !refused.length;
  say(details.firstElementChild, "refused", refused.length);
  details.lastElementChild.replaceChildren(
    ...shown.map(({ image, error }) => problem(image, { key: "reason", message: error })),
  );
}

async function carryOut(change, verb, doneKey) {
  const note = byId("review-note");
  say(note, "working");
  byId("undo").disabled = true;
  try {
    await flush();
    const { photos, refused } = await call(`/api/folder/changes/${change}/${verb}`, {});
    say(note, doneKey, photos);
    showRefused(byId("refused"), refused);
  } catch (error) {
    complain(note, error);
  }
  announce("changed");
}

const previewSoon = debounced(250, preview);
onTyped(form, () => {
  clear();
  previewSoon();
});
onSubmit(form, () => part(".apply").focus());
onPress(part(".apply"), () => {
  dialog.close();
  carryOut(previewed.change, "apply", "changed");
});
onPress(byId("undo"), () => carryOut(undoable, "undo", "undone"));
on("progress", (progress) => {
  undoable = progress.undoable;
  byId("undo").hidden = !undoable;
  byId("undo").disabled = Boolean(progress.changing);
  sayCount(byId("changing"), "changing", ...(progress.changing ?? [0]));
});

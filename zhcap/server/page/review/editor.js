// One of the folder's photos, large, with its caption and keywords. Each edit goes to the outbox.

import { call } from "../api.js";
import { byId, on, onPress, onSubmit, onTyped } from "../dom.js";
import { choicesOf, showConfidence, steeringForm } from "../parts.js";
import { isTraditional } from "../script.js";
import { complain, copyOf, say } from "../words.js";
import { entryOf, load } from "./entries.js";
import { KeywordEditor } from "./keywords.js";
import { discard, edit, edits, flush } from "./outbox.js";
import { fetchPicture, release, showPicture } from "./pictures.js";

const SIDE = 1400;
const GLANCE_MS = 350; // An Enter sooner than this is the second of two, and accepts nothing.
const editor = byId("editor");
const part = (selector) => editor.querySelector(selector);
const field = part("textarea");
const steering = steeringForm(part(".steer"));
const keywords = new KeywordEditor(part(".keyword-editor"), (words) => change({ keywords: words }));
let ids, place, onClose;
let visit; // To one photo: {entry, original, since, asked, saved}.
let isComposing = false;

export const opened = () => (editor.open ? ids.slice(Math.max(0, place - 1), place + 4) : []);

/** `closed` gets the last place, and whether the list was finished. */
export function openEditor(list, start, closed) {
  [ids, onClose] = [list, closed];
  editor.returnValue = "";
  if (!editor.open) editor.showModal();
  goTo(start);
}

function goTo(next) {
  if (!(next in ids)) return;
  leave();
  [place, visit] = [next, {}];
  field.value = "";
  part(".panel").scrollTop = 0;
  say(part(".asking"));
  render();
  // On a phone the keyboard would cover the photo.
  (matchMedia("(pointer: coarse)").matches ? part("h2") : field).focus();
  load(opened()).catch((error) => complain(part(".saving"), error));
  if (place + 1 < ids.length) fetchPicture(ids[place + 1], SIDE).catch(() => {}); // For the cache.
}

function leave() {
  field.blur(); // This ends a composition, so that its text is kept.
  keywords.commit();
  flush();
}

function change(changes) {
  if (visit?.entry) edit(visit.entry, changes);
}

function render() {
  if (!editor.open) return;
  const [entry, pending] = [entryOf(ids[place]), edits.get(ids[place])];
  field.readOnly = !entry;
  say(part(".place"), "place", place + 1, ids.length);
  part(".previous").disabled = place === 0;
  part(".next").disabled = place === ids.length - 1;
  if (!entry) return release(part("img"));
  if (!pending && isComposing) return; // The text is about to be an edit of the entry on screen.

  // The field is left alone after its own save, which may have trimmed what is being typed.
  const differs = ["version", "caption"].some((key) => visit.entry?.[key] !== entry[key]);
  if (!visit.entry || (differs && !pending && !entry.isOwn)) {
    field.value = pending?.caption ?? entry.caption ?? "";
    Object.assign(visit, { original: entry, since: performance.now(), saved: false });
  }
  visit.entry = entry;
  const { caption, keywords: words, checked } = pending ?? entry;
  const suggestion = visit.asked ?? entry.suggestion;
  part("h2").textContent = entry.name;
  part("img").alt = caption ?? "";
  showPicture(part("img"), entry, SIDE);
  showConfidence(part(".confidence"), pending ? null : entry.confidence);
  part(".checked").checked = checked;
  part(".revert").hidden = pending ? pending.error?.key === "conflict" : !visit.saved;
  keywords.show(words, suggestion?.keywords ?? []);
  showAlternatives(suggestion, caption);
  showSaving(entry, pending);
}

function showAlternatives(suggestion, caption) {
  const texts = (suggestion?.alternatives ?? []).map((each) => each.caption);
  const list = part(".alternatives");
  list.parentElement.hidden = !texts.length;
  if (list.dataset.texts !== (list.dataset.texts = texts.join("\n"))) {
    list.replaceChildren(...texts.map(alternative));
  }
  list.querySelectorAll("button").forEach((button, i) => (button.ariaPressed = texts[i] === caption));
}

function alternative(text, number) {
  const item = copyOf("alternative");
  item.querySelector("kbd").textContent = number + 1;
  item.querySelector("span").textContent = text;
  item.firstElementChild.onclick = () => {
    // Further lines are other people's captions of this photo.
    field.value = field.value.replace(/.*/, () => text);
    change({ caption: field.value });
    if (!matchMedia("(pointer: coarse)").matches) field.focus();
  };
  return item;
}

function showSaving(entry, pending) {
  const note = part(".saving");
  const error = pending?.error;
  part(".conflict").hidden = error?.key !== "conflict";
  part(".conflict [lang]").textContent = [entry.caption, entry.keywords.join("、")].join("\n");
  if (error) complain(note, error, error.message && error.status !== 409 ? "notSavedBecause" : error.key);
  else if (pending) say(note, "saving");
  else if (entry.error) complain(note, { key: "reason", message: entry.error });
  else if (visit.saved) say(note, "savedToFolder");
  else say(note, { model: "notWritten", sidecar: "fromSidecar" }[entry.source] ?? "working");
}

async function accept() {
  const [now, id] = [visit, ids[place]];
  keywords.commit();
  if (!now.entry || (!edits.has(id) && performance.now() - now.since < GLANCE_MS)) return;
  if (!now.entry.checked || edits.has(id)) change({});
  await flush();
  if (visit !== now || edits.has(id)) return;
  if (place + 1 < ids.length) goTo(place + 1);
  else editor.close("finished");
}

/** Back to what the photo had when it was opened. */
async function revert() {
  const now = visit;
  discard(ids[place]);
  await flush();
  if (visit !== now) return;
  const { caption, keywords, checked } = now.original;
  field.value = (now.saved ? caption : now.entry.caption) ?? "";
  if (now.saved && caption) change({ caption, keywords, checked });
  field.focus();
}

async function askAgain() {
  const now = visit;
  const choices = { ...choicesOf(steering), n_best: 3, top: 8, traditional: isTraditional() };
  say(part(".asking"), "working");
  try {
    now.asked = await call(`/api/folder/photos/${ids[place]}/caption`, choices);
    say(part(".asking"));
    render();
  } catch (error) {
    if (visit === now) complain(part(".asking"), error);
  }
}

editor.onkeydown = (event) => {
  const { key, code, target, altKey } = event;
  const step = { PageUp: -1, PageDown: 1, ...(altKey && { ArrowUp: -1, ArrowDown: 1 }) }[key];
  const number = altKey && !event.ctrlKey && code.match(/^Digit([1-9])$/)?.[1];
  const accepts = target.matches("textarea, h2, .checked, .keyword-editor input");
  if (step) goTo(place + step);
  else if (number) part(".alternatives").children[number - 1]?.firstElementChild.click();
  else if (key !== "Enter" || event.shiftKey || !(accepts || event.ctrlKey || event.metaKey)) return;
  else if (!event.repeat) accept();
  event.preventDefault();
};
editor.onclose = () => {
  leave();
  release(part("img"));
  onClose(place, editor.returnValue === "finished");
};
field.addEventListener("compositionstart", () => (isComposing = true));
field.addEventListener("compositionend", () => (isComposing = false));
onTyped(field, () => change({ caption: field.value }));
onSubmit(steering, askAgain);
onPress(part(".accept"), accept);
onPress(part(".revert"), revert);
onPress(part(".keep-mine"), () => {
  visit.original = visit.entry; // So that Revert brings back what this replaces.
  change({ version: visit.entry.version });
});
onPress(part(".take-theirs"), () => {
  visit = {};
  discard(ids[place]);
});
part(".checked").onchange = ({ target }) => change({ checked: target.checked });
part("details").ontoggle = ({ target }) => target.scrollIntoView({ block: "nearest" });
part(".previous").onclick = () => goTo(place - 1);
part(".next").onclick = () => goTo(place + 1);
on("entries", render);
on("saved", (id) => {
  if (id === visit?.entry?.id) visit.saved = true;
  render();
});

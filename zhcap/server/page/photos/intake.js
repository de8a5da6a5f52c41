// Photos come in by the chooser, by dropping them or their folder, or by pasting.

import { announce, byId } from "../dom.js";
import { complain, say } from "../words.js";
import { Card } from "./card.js";
import { addCards, cards } from "./cards.js";
import { enqueue } from "./queue.js";

const MAX_CARDS = 1000;
const PHOTO = /\.(jpe?g|jpe|jfif|png|webp|gif|tiff?|bmp|hei[cf]|hif|avif|livp)$/i;
const HIDDEN = /^(\.|@eaDir$|__MACOSX$)/;
const note = byId("page-note");

function add(files, ifNone = "") {
  for (const dialog of document.querySelectorAll("dialog:not(#locked)")) dialog.close();
  announce("show", "photos");
  if (cards.size + files.length > MAX_CARDS) return say(note, "tooMany", MAX_CARDS);
  say(note, files.length ? "" : ifNone);
  const added = [...files].map((file) => new Card(file));
  addCards(added);
  enqueue(added);
}

/** A folder's photos by name, with those of the folders in it. */
async function* photosIn(folder) {
  const reader = folder.createReader();
  const entries = [];
  // Each call gives at most a hundred.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    entries.push(...some.filter(({ name }) => !HIDDEN.test(name)));
  }
  for (const entry of entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
    if (entry.isDirectory) yield* photosIn(entry);
    else if (PHOTO.test(entry.name)) yield await new Promise((...ends) => entry.file(...ends));
  }
}

async function addTransferred({ items }) {
  // The items are gone after the first `await`.
  const given = [...items].map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const files = [];
  try {
    for (const [entry, file] of given) {
      if (!entry?.isDirectory) files.push(...(file ? [file] : []));
      else for await (const photo of photosIn(entry)) if (files.push(photo) > MAX_CARDS) break;
    }
    add(files, "noPhotosThere");
  } catch (error) {
    complain(note, error, "fileGone");
  }
}

const isField = (target) => target.matches?.("input, textarea");

byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Text copied from a word processor comes with a picture of itself.
  if (!files.length || (isField(event.target) && types.includes("text/plain"))) return;
  event.preventDefault();
  addTransferred(event.clipboardData);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
document.addEventListener("dragleave", () => byId("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  byId("drop").classList.remove("over");
  const { files } = event.dataTransfer;
  if (!files.length && isField(event.target)) return;
  event.preventDefault();
  if (files.length) addTransferred(event.dataTransfer);
  else say(note, "notAPhoto");
});

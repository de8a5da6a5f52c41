// Wire the page together.

import { call, useToken } from "./api.js";
import { Card } from "./card.js";
import * as corrections from "./corrections.js";
import { search } from "./search.js";
import { complain, say, switchLanguage, translate } from "./words.js";

const byId = (id) => document.getElementById(id);
const note = byId("page-note");
const report = (error) => complain(note, error);

function add(files) {
  say(note);
  byId("cards").prepend(...[...files].map((file) => new Card(file).element));
}

function open(file) {
  add([file]);
  byId("cards").querySelector("button").focus();
}

async function connect() {
  try {
    const { version, models, searchable } = await (await call("/api/about")).json();
    byId("about").textContent = `zhcap ${version} · ${models.join(" + ")}`;
    byId("searching").hidden = !searchable;
    byId("unlock").hidden = true;
    say(note);
  } catch (error) {
    byId("unlock").hidden = error.key !== "wrongToken";
    report(error);
  }
}

// A browser sends no server what follows the #, so the token stays out of logs.
function connectByAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    useToken(token);
    history.replaceState(null, "", location.pathname);
  }
  connect();
}

async function showCount() {
  const count = await corrections.count();
  byId("count").textContent = `(${count})`;
  byId("export").disabled = !count;
}

async function restore() {
  const cards = (await corrections.all()).map((kept) => new Card(corrections.photoOf(kept), kept));
  byId("cards").append(...cards.reverse().map((card) => card.element));
  await showCount();
}

byId("language").onclick = switchLanguage;
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
byId("export").onclick = () => corrections.download().then(() => say(note, "exported"), report);
byId("search").onsubmit = (event) => {
  event.preventDefault();
  search(event.target.elements.text.value, open);
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  useToken(event.target.elements.token.value);
  connect();
};

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Text copied from a word processor comes with a picture of itself.
  if (!files.length || (event.target.matches?.("input") && types.includes("text/plain"))) return;
  event.preventDefault();
  add(files);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
document.addEventListener("dragleave", () => byId("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  byId("drop").classList.remove("over");
  const { files } = event.dataTransfer;
  if (!files.length && event.target.matches?.("input")) return;
  event.preventDefault();
  if (files.length) add(files);
  else say(note, "notAPhoto");
});
document.addEventListener("corrections", showCount);
window.addEventListener("hashchange", connectByAddress);

translate();
connectByAddress();
restore().catch(report);

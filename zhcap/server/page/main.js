// Wire the page together.

import { connect } from "./connection.js";
import { announce, byId, isComposing, on, recall, remember } from "./dom.js";
import "./photos/intake.js";
import "./photos/exporting.js";
import "./photos/search.js";
import "./review/review.js";
import { switchLanguage, translate } from "./words.js";

const VIEWS = ["review", "photos"];
let reviewing = false;

function show(wanted) {
  const view = reviewing && wanted !== "photos" ? "review" : "photos";
  for (const each of VIEWS) {
    byId(each).hidden = each !== view;
    byId(`to-${each}`).ariaCurrent = each === view ? "page" : null;
  }
  if (reviewing) remember({ view: view === "photos" ? view : "" });
  announce("shown", view);
}

on("connected", (about) => {
  reviewing = about.reviewing;
  byId("about").textContent = `zhcap ${about.version} · ${about.models.join(" + ")}`;
  byId("views").hidden = !reviewing;
  document.body.classList.toggle("copies-keywords", about.copies_keywords);
  show(recall("view"));
});
on("show", show);
for (const view of VIEWS) byId(`to-${view}`).onclick = () => show(view);
for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}
byId("language").onclick = switchLanguage;

// A key that an input method has taken, such as the Enter that picks a word, is not ours.
document.addEventListener(
  "keydown",
  (event) => {
    if (!isComposing(event)) return;
    event.stopPropagation();
    if (event.key === "Enter") event.preventDefault();
  },
  { capture: true },
);
window.addEventListener("focus", connect); // There may be an index by now.

translate();
connect();

// Download the cards' captions, as they are on screen, as a data set.

import { call } from "../api.js";
import { byId, on, onPress } from "../dom.js";
import { complain, say } from "../words.js";
import { cards } from "./cards.js";
import { photoOf } from "./corrections.js";

const IN_ONE_ZIP = 500; // Their copies stay within the server's limit on one upload.
const note = byId("page-note");
const everything = byId("uncorrected");

function chosen() {
  const isWanted = (card) => everything.checked || (card.draft ?? card.caption)?.trim();
  return [...cards.values()].filter((card) => card.answer && isWanted(card));
}

function showCount() {
  const count = chosen().length;
  byId("exporting").hidden = !cards.size;
  byId("photos").classList.toggle("has-cards", cards.size > 0);
  say(byId("export"), everything.checked ? "exportAll" : "export", count);
  byId("export").disabled = !count;
}

async function download() {
  const remaining = chosen();
  const [count, tooLong] = [remaining.length, remaining.find((card) => card.isTooLong)];
  if (!count) return say(note, "nothingToExport");
  if (tooLong) return complain(note, { key: "shortenFirst", message: tooLong.name });
  say(note, "working");
  await Promise.all(remaining.map((card) => card.draft !== undefined && card.correct()));
  await Promise.all(remaining.map((card) => card.fillField()));
  while (remaining.length) {
    const form = new FormData();
    for (const card of remaining.splice(0, IN_ONE_ZIP)) {
      form.append("image", photoOf(card));
      form.append("caption", card.field.value);
    }
    const href = URL.createObjectURL(await call("/api/export", form));
    Object.assign(document.createElement("a"), { href, download: "corrections.zip" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  say(note, "exported", count);
}

everything.onchange = showCount;
on("cards", showCount);
onPress(byId("export"), () => download().catch((error) => complain(note, error)));

// The list of cards. It starts with the stored corrections, and follows those of other tabs.

import { announce, byId, on, onPress } from "../dom.js";
import { complain, copyOf, say } from "../words.js";
import { Card } from "./card.js";
import * as corrections from "./corrections.js";

const list = byId("cards");
export const cards = new Map();

export function addCards(added) {
  for (const card of added) cards.set(card.id, card);
  list.prepend(...added.map((card) => card.element));
  announce("cards");
}

const restored = (kept) => new Card(corrections.photoOf(kept), kept);

/** A line with Undo takes the card's place, so a second press finds no other card to remove. */
function remove(card) {
  const line = copyOf("removed");
  if (["waiting", "working"].includes(card.state)) card.stop();
  say(line.querySelector("span"), "removed", card.name);
  onPress(line.querySelector("button"), () => {
    cards.set(card.id, card);
    line.replaceWith(card.element);
    card.part("h2").focus();
    card.store();
  });
  cards.delete(card.id);
  card.element.replaceWith(line);
  line.focus();
  corrections.drop(card.id).catch((error) => complain(byId("page-note"), error));
  announce("cards");
}

corrections.onChangeElsewhere((id, kept) => {
  const card = cards.get(id);
  if (card && kept) card.take(kept);
  else if (kept) addCards([restored(kept)]);
  else if (card) {
    cards.delete(id);
    card.element.remove();
  }
  announce("cards");
});
on("remove", remove);
on("script", () => cards.forEach((card) => card.answer && card.fillField()));

corrections.all().then(
  (stored) => addCards(stored.reverse().map(restored)),
  (error) => complain(byId("page-note"), error),
);

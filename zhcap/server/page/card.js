// One photo on the page. Names and captions are only ever set as text, never as markup.

import { call, inTurn } from "./api.js";
import * as corrections from "./corrections.js";
import { complain, copyOf, say, word } from "./words.js";

let lastId = 0;

export class Card {
  /** `kept` is a correction from an earlier visit. */
  constructor(file, kept) {
    this.file = file;
    this.id = kept?.id ?? (lastId = Math.max(lastId + 1, 1000 * Date.now()));
    this.name = kept?.name ?? file.name;
    this.corrected = Boolean(kept);
    this.element = copyOf("card");
    this.note = this.part(".note");
    this.draft = this.part(".correct input");
    this.part("h2").textContent = this.name;
    this.part(".remove").onclick = () => this.remove();
    this.onSubmit(".steer", () => this.describe());
    this.onSubmit(".correct", () => this.correct());
    if (kept) {
      this.show(kept.answer);
      this.draft.value = kept.caption;
      say(this.note, "saved");
    } else {
      this.describe();
    }
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  onSubmit(form, act) {
    this.part(form).onsubmit = (event) => {
      event.preventDefault();
      act();
    };
  }

  async describe() {
    this.request?.abort();
    const { signal } = (this.request = new AbortController());
    const form = new FormData();
    form.append("image", this.file);
    form.append("traditional", document.getElementById("traditional").checked);
    for (const [field, typed] of new FormData(this.part(".steer"))) {
      for (const each of typed.split(/[\s,，、;；]+/).filter(Boolean)) form.append(field, each);
    }
    say(this.note, "working");
    try {
      this.show(await inTurn(async () => (await call("/api/explain", form, signal)).json()));
      say(this.note, this.corrected ? "saved" : "");
    } catch (error) {
      if (!signal.aborted) complain(this.note, error);
    }
  }

  show(answer) {
    const { caption, keywords } = answer.record;
    // What a person has typed is never replaced.
    if (!this.corrected && this.draft.value === (this.answer?.record.caption ?? "")) {
      this.draft.value = caption;
    }
    this.answer = answer;
    this.part(".caption").textContent = caption;
    this.part(".keywords").replaceChildren(...keywords.map((each, i) => this.keyword(each, i)));
    this.part(".hint").hidden = !answer.maps.length;
    this.part(".details").hidden = this.part("img").hidden = false;
    this.showMap(-1);
  }

  keyword({ word: text, probability }, place) {
    const item = copyOf("keyword");
    const button = item.querySelector("button");
    item.querySelector("span").textContent = text;
    item.querySelector("small").textContent = probability.toFixed(2);
    button.style.setProperty("--share", `${100 * probability}%`);
    button.disabled = !this.answer.maps.length;
    button.onclick = () => this.showMap(place === this.shown ? -1 : place);
    return item;
  }

  /** At −1, the photo itself. */
  showMap(place) {
    const { record, maps, preview } = this.answer;
    this.shown = place;
    this.part("img").src = maps[place] ?? preview;
    this.part("img").alt = record.keywords[place]?.word ?? record.caption;
    this.element.querySelectorAll(".keywords button").forEach((button, i) => {
      button.setAttribute("aria-pressed", i === place);
    });
  }

  async correct() {
    const { id, name, answer } = this;
    const caption = this.draft.value.trim();
    try {
      await (caption ? corrections.save({ id, name, answer, caption }) : corrections.drop(id));
      this.corrected = Boolean(caption);
      say(this.note, caption ? "saved" : "withdrawn");
    } catch (error) {
      complain(this.note, error);
    }
  }

  remove() {
    if (this.corrected && !confirm(word("reallyRemove"))) return;
    if (this.corrected) corrections.drop(this.id);
    this.request?.abort();
    const next = this.element.nextElementSibling ?? this.element.previousElementSibling;
    (next?.querySelector(".remove") ?? document.getElementById("choose")).focus();
    this.element.remove();
  }
}

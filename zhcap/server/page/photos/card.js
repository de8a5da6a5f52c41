// One photo on the page: the model's caption, and a person's correction of it.

import { call, failure } from "../api.js";
import { announce, byId, onPress, onSubmit } from "../dom.js";
import { choicesOf, showConfidence, steeringForm } from "../parts.js";
import { inScript, isTraditional, simplified, write } from "../script.js";
import { complain, copyOf, say } from "../words.js";
import * as corrections from "./corrections.js";

const MAX_CAPTION = 500;
const MAX_UPLOAD_MB = 128;
let lastId = 0;

export class Card {
  /** `known` is a stored correction, or whatever is known of a new photo. */
  constructor(file, known = {}) {
    this.file = file;
    this.id = known.id ?? (lastId = Math.max(lastId + 1, 1000 * Date.now()));
    this.name = known.name ?? file.name;
    this.source = known.source; // Its path in the index.
    this.element = copyOf("card");
    this.note = this.part(".note");
    this.field = this.part("textarea");
    this.steering = steeringForm(this.part(".steer"));
    this.steering.elements.detailed.checked = byId("detailed").checked;
    this.part("h2").textContent = this.name;
    onPress(this.part(".remove"), () => announce("remove", this));
    onPress(this.part(".retry"), () => this.describe());
    onSubmit(this.steering, () => this.describe());
    onSubmit(this.part(".correct"), () => this.correct());
    this.field.oninput = () => this.typed();
    this.field.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      this.correct();
    };
    if (known.answer) this.take(known);
    else this.showThumbnail();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  /** Whether a person's words are in it. */
  get isKept() {
    return Boolean(this.caption) || this.draft !== undefined;
  }

  get length() {
    return [...this.field.value.trim()].length;
  }

  get isTooLong() {
    return this.length > MAX_CAPTION;
  }

  take({ answer, caption, draft }) {
    Object.assign(this, { caption, draft });
    this.show(answer);
  }

  showThumbnail() {
    const image = this.part("img");
    const address = (image.src = URL.createObjectURL(this.file));
    image.onload = image.onerror = ({ type }) => {
      URL.revokeObjectURL(address);
      image.hidden = type === "error"; // Most browsers cannot draw HEIC.
    };
  }

  async describe() {
    this.request?.abort();
    const { signal } = (this.request = new AbortController());
    this.setState("working");
    try {
      this.show(await call("/api/explain", await this.form(), signal));
      this.setState("done");
      if (this.isKept) this.store();
    } catch (error) {
      if (!signal.aborted) this.setState(this.answer ? "done" : "failed", error);
    }
  }

  async form() {
    if (this.file.size >= MAX_UPLOAD_MB << 20) {
      throw failure("tooLarge", `the upload is over ${MAX_UPLOAD_MB} MB`);
    }
    // In `fetch`, a file that has gone looks like a server that has.
    await this.file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(failure("fileGone")));
    const form = new FormData();
    const choices = choicesOf(this.steering);
    if (isTraditional()) choices.include = await simplified(choices.include);
    form.append("image", this.file);
    for (const [field, values] of Object.entries(choices)) {
      for (const value of [values].flat()) form.append(field, value);
    }
    return form;
  }

  stop() {
    this.request?.abort();
    this.setState(this.answer ? "done" : "stopped");
  }

  /** waiting, working, done, failed or stopped. */
  setState(state, error) {
    Object.assign(this, { state, error });
    this.element.dataset.state = state;
    this.part(".retry").hidden = !["failed", "stopped"].includes(state);
    if (error) complain(this.note, error);
    else say(this.note, state === "done" ? "" : state);
    announce("cards");
  }

  show(answer) {
    const { keywords, confidence, text = [] } = answer.record;
    this.answer = answer;
    showConfidence(this.part(".confidence"), confidence);
    this.part(".keywords").replaceChildren(...keywords.map((each, i) => this.keyword(each, i)));
    this.part(".writing").hidden = !text.length;
    this.part(".writing p").textContent = text.join("\n");
    this.part(".hint").hidden = !answer.maps.length;
    this.part(".details").hidden = this.part("img").hidden = false;
    this.showMap(-1);
    this.showWords();
    this.fillField();
  }

  /** What a person has typed is never replaced, nor put in another script. */
  async fillField() {
    const suggested = this.isKept ? "" : await inScript(this.answer.record.caption);
    const text = this.draft ?? (this.caption || suggested);
    if (this.field.value !== text) this.field.value = text;
    if (this.isKept) this.showWords();
  }

  showWords(idle = "") {
    const note = this.part(".saving");
    write(this.part(".caption"), this.caption || this.answer.record.caption);
    write(this.part(".original [lang]"), this.answer.record.caption);
    this.part(".original").hidden = !this.caption;
    if (this.isTooLong) say(note, "tooLong", this.length, MAX_CAPTION);
    else say(note, this.draft !== undefined ? "draft" : this.caption ? "saved" : idle);
    note.classList.toggle("error", this.draft !== undefined);
  }

  keyword({ word, probability }, place) {
    const item = copyOf("keyword");
    const button = item.querySelector("button");
    write(item.querySelector("span"), word);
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

  typed() {
    this.draft = this.field.value === this.caption ? undefined : this.field.value;
    this.showWords();
    this.store();
  }

  async correct() {
    if (this.isTooLong) return;
    const caption = this.field.value.trim().replace(/\s+/g, " ");
    Object.assign(this, { caption, draft: undefined });
    if (!(await this.store())) return;
    this.showWords("withdrawn");
    this.fillField();
  }

  /** Whether it worked. */
  async store() {
    const { id, name, answer, caption, draft, source } = this;
    announce("cards");
    try {
      const correction = { id, name, answer, caption, draft, source };
      await (this.isKept ? corrections.save(correction) : corrections.drop(id));
      return true;
    } catch (error) {
      complain(this.part(".saving"), error, "notSavedBecause");
      return false;
    }
  }
}

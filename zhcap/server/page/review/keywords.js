// A photo's keywords as chips: press one to remove it, type to add, or take one of the model's.

import { onTyped } from "../dom.js";
import { copyOf, label } from "../words.js";

const COMMAS = /[,，、;；]/;

export class KeywordEditor {
  words = [];

  constructor(element, changed) {
    [this.held, this.offered] = element.querySelectorAll("ul");
    this.field = element.querySelector("input");
    this.changed = changed;
    this.field.onblur = () => this.commit();
    onTyped(this.field, () => COMMAS.test(this.field.value) && this.commit());
    this.field.onkeydown = (event) => {
      if (event.key === "Enter" && this.field.value.trim()) {
        event.stopPropagation(); // In an empty field, Enter accepts the photo.
        this.commit();
      } else if (event.key === "Backspace" && !this.field.value && !event.repeat && this.words.length) {
        changed(this.words.slice(0, -1));
      }
    };
  }

  /** Add whatever has been typed. */
  commit() {
    const typed = this.field.value.split(COMMAS).map((word) => word.trim()).filter(Boolean);
    this.field.value = "";
    if (typed.length) this.changed([...new Set([...this.words, ...typed])]);
  }

  show(words, suggested) {
    const others = suggested.map(({ word }) => word).filter((word) => !words.includes(word));
    this.words = words;
    this.fill(this.held, words, "removeThis", (word) => this.words.filter((each) => each !== word));
    this.fill(this.offered, others, "addThis", (word) => [...this.words, word]);
  }

  /** Chips that stay are kept, so that none loses the focus or a click. */
  fill(list, words, key, wordsAfter) {
    for (const item of [...list.children]) if (!words.includes(item.dataset.word)) item.remove();
    words.forEach((word, place) => {
      const item = [...list.children].find((each) => each.dataset.word === word) ?? chip(word, key);
      if (item !== list.children[place]) list.insertBefore(item, list.children[place] ?? null);
      item.firstElementChild.onclick = ({ detail }) => {
        if (detail > 1) return;
        if (!detail) this.field.focus(); // Pressed by keyboard.
        this.changed(wordsAfter(word));
      };
    });
  }
}

function chip(word, key) {
  const item = copyOf("chip");
  item.dataset.word = item.firstElementChild.textContent = word;
  label(item.firstElementChild, key, word);
  return item;
}

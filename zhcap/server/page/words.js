// Put the page's own words on screen, so that they follow the choice of language.

import { byId } from "./dom.js";
import { PHRASES } from "./phrases.js";
import { REASONS } from "./reasons.js";

const preferred = navigator.language.startsWith("zh") ? "zh" : "en";
let language = localStorage.getItem("language") ?? preferred;

function phrase(key, values = "[]") {
  const template = PHRASES[key]?.[language === "zh" ? 0 : 1] ?? "";
  return template.replace(/\{(\d)\}/g, (_, place) => shown(JSON.parse(values)[place] ?? ""));
}

function shown(value) {
  if (typeof value === "number") return value.toLocaleString("en");
  const [pattern, chinese] = REASONS.find(([pattern]) => pattern.test(value)) ?? [];
  return language === "zh" && pattern ? value.match(pattern)[0].replace(pattern, chinese) : value;
}

function fill(element) {
  const { text, label, placeholder, values } = element.dataset;
  // Writing the same words again would make a screen reader repeat them.
  if (text !== undefined && element.textContent !== phrase(text, values)) {
    element.textContent = phrase(text, values);
  }
  if (label) element.ariaLabel = element.title = phrase(label, values);
  if (placeholder) element.placeholder = phrase(placeholder);
}

/** Fill in each element that names its words in `data-text`, `-label` or `-placeholder`. */
export function translate(root = document) {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  root.querySelectorAll("[data-text], [data-label], [data-placeholder]").forEach(fill);
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
  translate();
}

/** Show a message in an element; with no key, clear it. */
export function say(element, key = "", ...values) {
  Object.assign(element.dataset, { text: key, values: JSON.stringify(values) });
  element.classList.remove("error");
  fill(element);
}

/** The same, in an element that is hidden while the first value is 0. */
export function sayCount(element, key, count, ...others) {
  element.hidden = !count;
  say(element, key, count, ...others);
}

export function label(element, key, ...values) {
  Object.assign(element.dataset, { label: key, values: JSON.stringify(values) });
  fill(element);
}

export function complain(element, error, key = error.key ?? "failed") {
  say(element, key, error.message);
  element.classList.add("error");
}

export function copyOf(templateId) {
  const copy = byId(templateId).content.firstElementChild.cloneNode(true);
  translate(copy);
  return copy;
}

/** A list item that names a photo, and says what went wrong with it. */
export function problem(name, error) {
  const item = copyOf("problem");
  item.querySelector("b").textContent = name;
  complain(item.querySelector("span"), error);
  return item;
}

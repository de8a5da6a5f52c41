// Small helpers for the document. Users' text is only ever set as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const announce = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
export const on = (name, act) => document.addEventListener(name, ({ detail }) => act(detail));
export const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

export function onSubmit(form, act) {
  form.onsubmit = (event) => {
    event.preventDefault();
    act(form.elements);
  };
}

/** A double click acts once, even if the first click has put another button in its place. */
export function onPress(button, act) {
  button.onclick = (event) => event.detail > 1 || act();
}

/** Safari ends the composition before it sends the key, and marks that key with 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** As text is typed, but not while an input method is still composing it. */
export function onTyped(element, act) {
  element.addEventListener("input", (event) => event.isComposing || act());
  element.addEventListener("compositionend", () => act());
}

export function debounced(ms, act) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, ms);
  };
}

/** Keep these values in the page's address, so that a reload or a bookmark has them. */
export function remember(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}

export const recall = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** People part words by spaces or commas. */
export const wordsIn = (text) => text.split(/[\s,，、;；]+/).filter(Boolean);

// The 繁体字 switch. Chinese on screen keeps its own form, and is shown in Traditional if asked.

import { call } from "./api.js";
import { announce, byId } from "./dom.js";

const AT_ONCE = 1000;
const toggle = byId("traditional");
let batch; // Texts asked for in this turn go in one request.

export const isTraditional = () => toggle.checked;

/** A promise of the text as it should be shown. */
export async function inScript(text) {
  if (!isTraditional() || !text) return text;
  if (!batch || batch.texts.length === AT_ONCE) {
    const texts = [];
    const answer = Promise.resolve().then(() => {
      batch = null;
      return call("/api/convert", { texts });
    });
    batch = { texts, answer };
  }
  const { texts, answer } = batch;
  const place = texts.push(text) - 1;
  const converted = await answer.then(({ texts }) => texts[place], () => text);
  return isTraditional() ? converted : text;
}

export async function simplified(texts) {
  return (await call("/api/convert", { texts, traditional: false })).texts;
}

/** Set an element's text, which follows the switch from then on. */
export function write(element, text) {
  if (element.dataset.chinese === text) return;
  element.textContent = element.dataset.chinese = text;
  if (isTraditional()) convert(element);
}

async function convert(element) {
  const text = element.dataset.chinese;
  const shown = await inScript(text);
  if (element.dataset.chinese === text) element.textContent = shown;
}

toggle.checked = localStorage.getItem("traditional") === "true";
toggle.onchange = () => {
  localStorage.setItem("traditional", toggle.checked);
  document.querySelectorAll("[data-chinese]").forEach(convert);
  announce("script");
};

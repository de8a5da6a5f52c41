// What a card and the folder's editor have in common.

import { wordsIn } from "./dom.js";
import { copyOf, say } from "./words.js";

/** With no confidence, the meter is hidden. */
export function showConfidence(meter, confidence, key = "confidence") {
  meter.hidden = confidence == null;
  if (meter.hidden) return;
  meter.dataset.level = confidence >= 0.7 ? "high" : confidence >= 0.4 ? "middle" : "low";
  meter.style.setProperty("--share", `${100 * confidence}%`);
  say(meter, key, Math.round(100 * confidence));
}

/** Put the form that steers a new caption in the place of `slot`. */
export function steeringForm(slot) {
  const form = copyOf("steer");
  slot.replaceWith(form);
  return form;
}

export function choicesOf(form) {
  const { include, exclude, name, detailed } = form.elements;
  return {
    include: wordsIn(include.value),
    exclude: wordsIn(exclude.value),
    ...(name.value.trim() && { name: [name.value] }),
    ...(detailed.checked && { detailed: true }),
  };
}

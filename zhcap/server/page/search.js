// Search the server's index. Pressing a result opens it as a card.

import { call } from "./api.js";
import { complain, copyOf, say } from "./words.js";

const HITS = 12;
let request;

export async function search(text, open) {
  const note = document.getElementById("search-note");
  const list = document.getElementById("hits");
  request?.abort();
  const { signal } = (request = new AbortController());
  for (const image of list.querySelectorAll("img")) URL.revokeObjectURL(image.src);
  list.replaceChildren();
  say(note, "working");
  try {
    const query = new URLSearchParams({ text, top: HITS });
    const response = await call(`/api/search?${query}`, null, signal);
    const { hits, previews, matches_well } = await response.json();
    list.replaceChildren(...hits.map((hit, i) => result(hit, previews[i], open, signal)));
    say(note, matches_well ? "" : hits.length ? "poorMatch" : "emptyIndex");
  } catch (error) {
    if (!signal.aborted) complain(note, error);
  }
}

function result({ image, caption }, preview, open, signal) {
  const item = copyOf("hit");
  const name = image.split(/[\\/]/).pop();
  item.title = image;
  item.querySelector("span").textContent = caption;
  item.querySelector("small").textContent = name;
  // An <img> cannot send the token, so the photo is fetched.
  call(preview, null, signal)
    .then((response) => response.blob())
    .then((photo) => {
      item.querySelector("img").src = URL.createObjectURL(photo);
      item.querySelector("button").onclick = () => open(new File([photo], name));
    })
    .catch((error) => complain(item.querySelector("span"), error));
  return item;
}

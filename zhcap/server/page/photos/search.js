// Search the server's index. Pressing a result opens it over the page, as a card.

import { call } from "../api.js";
import { byId, on, onPress, onSubmit, recall, remember } from "../dom.js";
import { write } from "../script.js";
import { complain, copyOf, say } from "../words.js";
import { Card } from "./card.js";
import { addCards, cards } from "./cards.js";

const HITS = 12;
const [note, list, viewer] = ["search-note", "hits", "viewer"].map(byId);
const FILTERS = ["taken", "folder", "without"];
const fields = byId("search").elements;
const field = fields.text;
let request;

async function search() {
  const text = field.value.trim();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, fields[name].value.trim()]));
  const isAsked = Boolean(text) || Object.values(filters).some(Boolean);
  remember({ q: text, ...filters });
  request?.abort();
  const { signal } = (request = new AbortController());
  for (const image of list.querySelectorAll("img")) URL.revokeObjectURL(image.src);
  list.replaceChildren();
  say(note, isAsked ? "working" : "");
  if (!isAsked) return;
  try {
    const query = new URLSearchParams({ text, top: HITS, ...filters });
    const { hits, previews } = await call(`/api/search?${query}`, null, signal);
    const close = hits.filter((hit) => hit.close).length;
    list.replaceChildren(...hits.map((hit, i) => result(hit, previews[i], signal)));
    say(note, close ? "someClose" : hits.length ? "poorMatch" : "noHits", close);
  } catch (error) {
    if (!signal.aborted) complain(note, error);
  }
}

function result(hit, preview, signal) {
  const item = copyOf("hit");
  const part = (selector) => item.querySelector(selector);
  const name = hit.image.split(/[\\/]/).pop();
  item.title = hit.image;
  write(part(".text"), hit.caption ?? "");
  part(".name").textContent = name;
  part(".badge").hidden = !hit.close;
  const [match] = hit.matches;
  if (match) say(part(".why"), `${match.source}Match`, match.text);
  // An <img> cannot send the token, so the photo is fetched.
  async function load() {
    try {
      const photo = await call(preview, null, signal);
      part("img").src = URL.createObjectURL(photo);
      say(part(".note"));
      return new File([photo], name);
    } catch (error) {
      complain(part(".note"), error, error.key === "failed" ? "reason" : error.key);
    }
  }
  let loading = load();
  onPress(part("button"), async () => {
    const file = (await loading) ?? (await (loading = load()));
    if (file && !viewer.open) view(hit, file);
  });
  return item;
}

/** The card joins the list only if someone writes in it. */
function view({ image: source, caption }, file) {
  const kept = [...cards.values()].find((card) => card.source === source);
  const card = kept ?? new Card(file, { source });
  if (!kept) {
    write(card.part(".caption"), caption ?? "");
    card.describe();
  }
  byId("viewed").replaceChildren(card.element);
  viewer.showModal();
  card.part("h2").focus({ preventScroll: true }); // Not a button, which a second Enter would press.
  viewer.onclose = () => {
    if (card.isKept) return addCards([card]);
    cards.delete(card.id);
    card.element.remove();
    card.stop();
  };
}

field.value = recall("q");
for (const name of FILTERS) fields[name].value = recall(name);
byId("search").querySelector("details").open = FILTERS.some((name) => fields[name].value);
field.oninput = () => field.value || search();
onSubmit(byId("search"), search);
on("connected", ({ searchable }) => {
  byId("search").hidden = !searchable;
  byId("no-index").hidden = searchable;
  if (searchable && !request) search();
});

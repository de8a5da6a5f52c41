// Edits on their way to the sidecars. Each stays in this browser until the server has written it,
// so that neither a reload nor a stopped server loses one.

import { call } from "../api.js";
import { announce, debounced } from "../dom.js";
import { isTraditional } from "../script.js";
import { keep, load } from "./entries.js";

const PAUSE_MS = 500; // In typing, before a save.
export const edits = new Map(); // By photo: {version, caption, keywords, checked, error}.
let prefix;
let sending = Promise.resolve();

export function resume(folderId) {
  prefix = `edit:1:${folderId}:`;
  for (const [key, stored] of Object.entries(localStorage)) {
    if (key.startsWith(prefix)) edits.set(key.slice(prefix.length), JSON.parse(stored));
  }
  flush();
}

/** `entry` is the one on screen: its version is what the person has seen. */
export function edit(entry, changes) {
  const { version, caption, keywords } = edits.get(entry.id) ?? entry;
  put(entry.id, { version, caption: caption ?? "", keywords, checked: true, ...changes });
  flushSoon();
}

export function discard(id) {
  edits.delete(id);
  localStorage.removeItem(prefix + id);
  announce("entries");
}

/** Resolves when every edit so far is saved, or has its error. */
export function flush() {
  return (sending = sending.then(async () => {
    for (const id of [...edits.keys()]) if (edits.has(id) && !edits.get(id).error) await send(id);
  }));
}

const flushSoon = debounced(PAUSE_MS, flush);

function put(id, edit) {
  edits.set(id, edit);
  localStorage.setItem(prefix + id, JSON.stringify(edit));
  announce("entries");
}

async function send(id) {
  const sent = edits.get(id);
  try {
    const entry = await call(`/api/folder/photos/${id}?traditional=${isTraditional()}`, sent);
    keep({ ...entry, isOwn: true });
    if (edits.get(id) === sent || !edits.has(id)) discard(id);
    else put(id, { ...edits.get(id), version: entry.version });
    announce("saved", id);
  } catch (error) {
    if (error.key === "conflict") await load([id]).catch(() => {});
    if (edits.get(id) === sent) edits.set(id, { ...sent, error });
    announce("entries");
  }
}

document.addEventListener("visibilitychange", flush);

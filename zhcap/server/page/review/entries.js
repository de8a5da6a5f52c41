// What the server last said of the folder's photos. Only the most recent are held.

import { call } from "../api.js";
import { announce } from "../dom.js";
import { isTraditional } from "../script.js";

const HELD = 600;
const IN_ONE_CALL = 200;
const entries = new Map();
let clock = 0;

export const entryOf = (id) => entries.get(id);

/** `asOf` orders answers, so that a slow one never replaces a later one, or a save. */
export function keep(entry, asOf = ++clock) {
  if (entries.get(entry.id)?.asOf > asOf) return;
  entries.delete(entry.id);
  entries.set(entry.id, { ...entry, asOf });
  if (entries.size > HELD) entries.delete(entries.keys().next().value);
}

export async function load(wanted) {
  const ids = [...new Set(wanted)];
  while (ids.length) {
    const [some, asOf] = [ids.splice(0, IN_ONE_CALL), ++clock];
    const query = new URLSearchParams([...some.map((id) => ["id", id]), ["traditional", isTraditional()]]);
    const found = (await call(`/api/folder/photos?${query}`)).entries;
    for (const id of some) keep(found.find((entry) => entry.id === id) ?? gone(id), asOf);
  }
  announce("entries");
}

function gone(id) {
  return { id, name: "", keywords: [], error: "there is no such file", ...entryOf(id), isGone: true };
}

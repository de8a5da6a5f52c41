// Corrections live in the browser's own store, so a reload loses none and the server keeps nothing.
// Each is {id, name, answer, caption}, where `answer` is the server's, with its copy of the photo.

import { call } from "./api.js";

const VERSION = 1;
const IN_ONE_ZIP = 500; // Their copies stay within the server's limit on one upload.
const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open("zhcap", VERSION);
  opening.onupgradeneeded = () => opening.result.createObjectStore("corrections", { keyPath: "id" });
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

async function withStore(act) {
  const transaction = (await database).transaction("corrections", "readwrite");
  const request = act(transaction.objectStore("corrections"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

export const all = () => withStore((store) => store.getAll());
export const count = () => withStore((store) => store.count());
export const save = (correction) => withStore((store) => store.put(correction)).then(changed);
export const drop = (id) => withStore((store) => store.delete(id)).then(changed);

function changed() {
  document.dispatchEvent(new Event("corrections"));
}

export function photoOf({ name, answer }) {
  const bytes = Uint8Array.from(atob(answer.preview.split(",")[1]), (c) => c.charCodeAt(0));
  return new File([bytes], name.replace(/(\.\w+)?$/, ".jpg"), { type: "image/jpeg" });
}

export async function download() {
  const remaining = await all();
  while (remaining.length) {
    const form = new FormData();
    for (const correction of remaining.splice(0, IN_ONE_ZIP)) {
      form.append("image", photoOf(correction));
      form.append("caption", correction.caption);
    }
    const href = URL.createObjectURL(await (await call("/api/export", form)).blob());
    Object.assign(document.createElement("a"), { href, download: "corrections.zip" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}

// Corrections live in the browser's own store, so a reload loses none and the server keeps nothing.
// Each is {id, name, answer, caption, draft, source}. `answer` is the server's, with its copy of
// the photo; `caption` is what was saved, and `draft` what has been typed since. Either may be absent.

const VERSION = 1;
const otherTabs = new BroadcastChannel("corrections");
const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open("zhcap", VERSION);
  opening.onupgradeneeded = () => opening.result.createObjectStore("corrections", { keyPath: "id" });
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});
let unfinished = 0;

async function withStore(mode, act) {
  const transaction = (await database).transaction("corrections", mode);
  const request = act(transaction.objectStore("corrections"));
  transaction.commit(); // Now, so that it outlives the page.
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

async function change(id, act) {
  unfinished++;
  await withStore("readwrite", act).finally(() => unfinished--);
  otherTabs.postMessage(id);
}

export const all = () => withStore("readonly", (store) => store.getAll());
export const save = (correction) => change(correction.id, (store) => store.put(correction));
export const drop = (id) => change(id, (store) => store.delete(id));

/** `act` gets the id, and the correction unless it has gone. */
export function onChangeElsewhere(act) {
  otherTabs.onmessage = async ({ data: id }) => {
    act(id, await withStore("readonly", (store) => store.get(id)));
  };
}

export function photoOf({ name, answer }) {
  const bytes = Uint8Array.from(atob(answer.preview.split(",")[1]), (c) => c.charCodeAt(0));
  return new File([bytes], name.replace(/(\.\w+)?$/, ".jpg"), { type: "image/jpeg" });
}

window.addEventListener("beforeunload", (event) => unfinished && event.preventDefault());

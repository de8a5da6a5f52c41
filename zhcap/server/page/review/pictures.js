// An <img> cannot send the token, so photos are fetched. Each is let go with its element.

import { call } from "../api.js";

const requests = new WeakMap();

export const fetchPicture = (id, side, signal) =>
  call(`/api/folder/photos/${id}/picture?side=${side}`, null, signal);

/** Show this version of the photo, unless it is shown already. */
export async function showPicture(image, { id, stamp }, side) {
  const key = `${id} ${stamp}`;
  if (requests.get(image)?.key === key) return;
  release(image);
  const request = Object.assign(new AbortController(), { key });
  requests.set(image, request);
  try {
    image.src = URL.createObjectURL(await fetchPicture(id, side, request.signal));
  } catch (error) {
    // The entry says why a photo is unreadable. Anything else is tried again on the next look.
    if (!request.signal.aborted && error.status !== 404) requests.delete(image);
  }
}

export function release(image) {
  requests.get(image)?.abort();
  requests.delete(image);
  URL.revokeObjectURL(image.src);
  image.removeAttribute("src");
}

// Calls to the server, a few at a time, so that a dropped folder cannot fill its queue.

const AT_ONCE = 4;
const waiting = [];
let running = 0;

export function useToken(token) {
  sessionStorage.setItem("token", token);
}

/** The response; or an error whose `key` names its words. `signal` withdraws the call. */
export async function call(path, body, signal) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", body, headers, signal }).catch(
    () => Promise.reject(failure("unreachable")),
  );
  if (response.ok) return response;
  if (response.status === 429) {
    await new Promise((resume) => setTimeout(resume, 1000 * response.headers.get("Retry-After")));
    return call(path, body, signal);
  }
  if (response.status === 401) throw failure("wrongToken");
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  const key = response.status === 413 ? "tooLarge" : "image" in answer ? "unreadable" : "failed";
  throw failure(key, answer.error);
}

/** Run `work` once fewer than AT_ONCE others are running. */
export async function inTurn(work) {
  if (running < AT_ONCE) running++;
  else await new Promise((start) => waiting.push(start));
  try {
    return await work();
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
  }
}

function failure(key, detail = "") {
  return Object.assign(new Error(detail), { key });
}

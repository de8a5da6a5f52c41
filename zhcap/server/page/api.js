// Calls to the server. One that meets a restart, a new token or a full queue waits, and goes on.

import { authorization, connect } from "./connection.js";
import { sleep } from "./dom.js";

const KEYS = { 409: "conflict", 413: "tooLarge" };
const RECONNECT = [401, 502, 503, 504];

/** The answer's JSON or file; or an error whose `key` names its words. `signal` withdraws it. */
export async function call(path, body, signal) {
  for (let losses = 0; losses < 3; ) {
    const [response, answer] = await send(path, body, signal).catch(() => []);
    signal?.throwIfAborted();
    if (response?.ok) return answer;
    if (response?.status === 429) await sleep(1000 * response.headers.get("Retry-After"));
    else if (response && !RECONNECT.includes(response.status)) throw refusal(response, answer);
    else if (!(await unlessAborted(connect(), signal))) losses++;
  }
  throw failure("unreachable");
}

export function failure(key, detail = "") {
  return Object.assign(new Error(detail), { key });
}

async function send(path, content, signal) {
  const isJson = content && !(content instanceof FormData);
  const headers = { ...authorization(), ...(isJson && { "Content-Type": "application/json" }) };
  const body = isJson ? JSON.stringify(content) : content;
  const response = await fetch(path, { method: body ? "POST" : "GET", body, headers, signal });
  const givesJson = response.headers.get("Content-Type")?.includes("json");
  return [response, await (givesJson ? response.json() : response.blob())];
}

function refusal({ status, statusText }, answer) {
  const key = KEYS[status] ?? ("image" in answer ? "unreadable" : "failed");
  return Object.assign(failure(key, answer.error ?? statusText), { status });
}

function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    promise.then(resolve);
  });
}

// Whether the server is there and takes our token. Calls wait here until it is and does.

import { announce, byId, onSubmit, sleep } from "./dom.js";
import { complain, say } from "./words.js";

const RETRY_MS = 1000;
let tokens = []; // Those yet to be tried, after the stored one.
let attempt, wake;

export function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** Resolves once the server answers: with true if it was away, or wanted another token. */
export function connect() {
  return (attempt ??= keepTrying().finally(() => (attempt = null)));
}

async function keepTrying() {
  for (let waited = false; ; waited = true) {
    const headers = authorization();
    const response = await fetch("/api/about", { headers }).catch(() => null);
    const about = response?.ok && (await response.json().catch(() => null));
    const isLocked = response?.status === 401;
    byId("offline").togglePopover(!about && !isLocked && response?.status !== 429);
    if (about) {
      byId("locked").close();
      announce("connected", about);
      return waited;
    }
    if (isLocked && tokens.length) useTokens(tokens);
    else if (isLocked && headers.Authorization === authorization().Authorization) await ask(headers);
    else if (!isLocked) await sleep(RETRY_MS);
  }
}

function ask({ Authorization }) {
  if (Authorization) complain(byId("token-note"), { key: "wrongToken" });
  if (!byId("locked").open) byId("locked").showModal();
  byId("unlock").elements.token.select();
  return new Promise((resume) => (wake = resume));
}

function useTokens([first, ...others]) {
  // Anything else could be no token, and `fetch` would refuse to send it.
  sessionStorage.setItem("token", /^[!-~]+$/.test(first) ? first : "?");
  tokens = others;
  wake?.();
  wake = null;
}

/** A browser sends no server what follows the #. It may or may not have been percent-encoded. */
function takeTokenFromAddress() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return;
  const decoded = token.replace(/%([2-7][\dA-F])/gi, (_, hex) => String.fromCharCode(`0x${hex}`));
  useTokens([...new Set([decoded, token])]);
  history.replaceState(null, "", location.pathname + location.search);
}

takeTokenFromAddress();
window.addEventListener("hashchange", takeTokenFromAddress);
byId("locked").onclose = () => wake && byId("locked").showModal();
onSubmit(byId("unlock"), ({ token }) => {
  say(byId("token-note"));
  useTokens([token.value.trim()]);
});

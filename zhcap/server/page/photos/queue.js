// New photos are sent a few at a time. "Caption again" does not queue, so it waits only for those.

import { byId, on, onPress } from "../dom.js";
import { problem, say, sayCount } from "../words.js";
import { cards } from "./cards.js";

const AT_ONCE = 3;
let run = []; // The cards added since the queue was last empty.
let running = 0;

const inState = (...states) => run.filter((c) => cards.has(c.id) && states.includes(c.state));

export function enqueue(added) {
  run = inState("waiting", "working").length ? [...new Set([...run, ...added])] : added;
  for (const card of added) card.setState("waiting");
  while (running < AT_ONCE && inState("waiting").length) work();
}

async function work() {
  running++;
  for (let card; (card = inState("waiting")[0]); ) await card.describe();
  running--;
}

let isStale = false;
on("cards", () => {
  if (!isStale) queueMicrotask(showProgress);
  isStale = true;
});

function showProgress() {
  isStale = false;
  const [failed, stopped] = [inState("failed"), inState("stopped")];
  const left = inState("waiting", "working").length;
  const done = inState("done").length + failed.length;
  const total = done + left + stopped.length;
  byId("queue").hidden = total < 2;
  say(byId("queue-count"), "progress", done, total);
  Object.assign(byId("queue-bar"), { max: total, value: done });
  byId("stop").hidden = !left;
  byId("retry-all").hidden = Boolean(left) || done - failed.length === total;
  sayCount(byId("queue-stopped"), "someStopped", stopped.length);
  byId("failures").hidden = !failed.length;
  say(byId("failures").firstElementChild, "someFailed", failed.length);
  byId("failures").lastElementChild.replaceChildren(...failed.map((c) => problem(c.name, c.error)));
}

onPress(byId("stop"), () => inState("waiting", "working").forEach((card) => card.stop()));
onPress(byId("retry-all"), () => enqueue(inState("failed", "stopped")));

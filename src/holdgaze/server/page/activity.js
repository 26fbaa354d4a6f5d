// Changes to the library: they take turns, show their progress, and leave word of how they went.

import { call, url } from "./api.js";
import { byId, element } from "./dom.js";
import { refreshFiles } from "./files.js";
import { isSignedOut, kept } from "./kept.js";

const stored = kept(localStorage, "outcomes");
const POLL_MS = 500;
const MOST_SHOWN = 20;
// What went wrong stays until it is dismissed, through a reload too.
let outcomes = JSON.parse(stored.get() ?? "[]");
let work = Promise.resolve();
let waiting = 0;

export function tell(text, tone) {
  setOutcomes([...outcomes.filter((each) => each.text !== text), { text, tone }]);
}

function setOutcomes(next) {
  outcomes = next;
  stored.set(JSON.stringify(outcomes.filter(({ tone }) => tone !== "good").slice(-500)));
  const rows = outcomes.slice(-MOST_SHOWN).map((outcome) => {
    const onclick = () => dismiss((each) => each === outcome);
    const button = element("button.quiet", { ariaLabel: "Dismiss", onclick }, "×");
    return element(`div.notice.${outcome.tone}`, element("p", outcome.text), outcome.tone !== "good" && button);
  });
  if (outcomes.length > 3) {
    rows.push(element("button.quiet", { onclick: () => dismiss(() => true) }, `Dismiss all ${outcomes.length}`));
  }
  byId("outcomes").replaceChildren(...rows);
}
setOutcomes(outcomes);

function dismiss(isMeant) {
  setOutcomes(outcomes.filter((each) => !isMeant(each)));
  (byId("outcomes").querySelector("button") ?? byId("upload")).focus();
}

export function showProgress(doing, done, total) {
  byId("activity").hidden = false;
  byId("doing").textContent = doing;
  if (total > 1) Object.assign(byId("progress"), { max: total, value: done });
  else byId("progress").removeAttribute("value");
}

/** Run `task` once the earlier ones have ended. `failure` begins the message if it throws. */
export function change(failure, task) {
  if (!waiting++) setOutcomes(outcomes.filter(({ tone }) => tone !== "good"));
  work = work.then(async () => {
    await task().catch((error) => tell(`${failure} ${error.message}`, "bad"));
    await refreshFiles();
    byId("activity").hidden = true;
    waiting--;
  });
  return work;
}

/** The result of a call, with the server's progress shown meanwhile. */
export async function indexing(doing, request) {
  showProgress(`${doing}…`);
  let isRunning = true;
  const poll = setInterval(async () => {
    const now = (await call(url("sync")).catch(() => null))?.progress;
    if (isRunning && now?.total) showProgress(`${now.doing}: ${now.done} of ${now.total}`, now.done, now.total);
  }, POLL_MS);
  try {
    return await request;
  } finally {
    isRunning = false;
    clearInterval(poll);
  }
}

addEventListener("beforeunload", (event) => waiting > 0 && !isSignedOut && event.preventDefault());

// Changes to the library: they take turns, show their progress, and leave word of how they went.

import { call, url } from "./api.js";
import { byId, element } from "./dom.js";
import { refreshFiles } from "./files.js";
import { isSignedOut, kept } from "./kept.js";

const stored = kept(localStorage, "outcomes");
const POLL_MS = 500;
const MOST_KEPT = 500;
// What went wrong stays until it is dismissed or put right, through a reload and in every tab.
const troubles = () => JSON.parse(stored.get() ?? "[]");
let successes = [];
let work = Promise.resolve();
let waiting = 0;

/** `subject` names what it is about, such as a file. */
export function tell(text, tone, subject = text) {
  if (tone === "good") successes = [...successes.filter((each) => each.text !== text), { text, tone }];
  else keep([...troubles().filter((each) => each.text !== text), { text, tone, subject }]);
  showOutcomes();
}

/** Drop what was told about `subject`, which is being tried again. */
export function settle(subject) {
  keep(troubles().filter((each) => each.subject !== subject));
  showOutcomes();
}

const keep = (next) => stored.set(JSON.stringify(next.slice(-MOST_KEPT)));

function showOutcomes() {
  const own = troubles();
  const rows = [...successes, ...own].map(({ text, tone }) => {
    const button = element("button.quiet", { ariaLabel: "Dismiss", onclick: () => dismiss((each) => each.text === text) }, "×");
    return element(`div.notice.${tone}`, element("p", text), tone !== "good" && button);
  });
  if (rows.length > 3) rows.unshift(element("button.quiet", { onclick: () => dismiss(() => true) }, `Dismiss all ${rows.length}`));
  byId("outcomes").replaceChildren(...rows);
}
showOutcomes();
addEventListener("storage", ({ key }) => key === stored.name && showOutcomes());

function dismiss(isMeant) {
  successes = successes.filter((each) => !isMeant(each));
  keep(troubles().filter((each) => !isMeant(each)));
  showOutcomes();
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
  if (!waiting++) successes = [];
  settle(failure);
  work = work.then(async () => {
    await task().catch((error) => tell(`${failure} ${error.message}`, "bad", failure));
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

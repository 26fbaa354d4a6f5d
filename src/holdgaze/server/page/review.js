// The two tabs of the Review view, and what they share: a choice of files, and a job that can be stopped.

import { events, url } from "./api.js";
import { attempt, byId, counted, inTheQueue } from "./dom.js";
import { label } from "./files.js";
import { chooseScope } from "./scope.js";

export function showTab(name) {
  const tab = name === "check" ? "check" : "grid";
  for (const each of ["grid", "check"]) {
    byId(each).hidden = each !== tab;
    byId(`${each}-tab`).ariaCurrent = each === tab ? "page" : null;
  }
}

/** Make `button` choose `choice.under`. */
export function scopeButton(button, choice, onChange = () => {}) {
  const describe = () => {
    const { under } = choice;
    button.textContent = `From ${under.length > 1 ? counted(under.length, "source") : under.length ? label(under[0]) : "all files"}`;
  };
  button.onclick = attempt(async () => {
    choice.under = (await chooseScope(choice.under)) ?? choice.under;
    describe();
    onChange();
  });
  describe();
}

/** Stream a request, with the tab's Stop button and status line. It tells whether it ran to its end. */
export async function runJob(tab, route, { under, ...json }, onEvent) {
  const [start, stop, status] = ["start", "stop", "status"].map((part) => byId(`${tab}-${part}`));
  const running = new AbortController();
  const swap = (shown, hidden) => {
    const hadFocus = document.activeElement === hidden;
    [shown.hidden, hidden.hidden] = [false, true];
    if (hadFocus) shown.focus();
  };
  stop.onclick = () => running.abort();
  swap(stop, start);
  Object.assign(status, { className: "waiting", textContent: "Starting…" });
  try {
    const body = { ...json, under: under.length ? under : null, stream: true };
    for await (const { error, progress, queued, ...event } of events(url(route), { json: body, signal: running.signal })) {
      if (error) throw new Error(error.message);
      if (queued) status.textContent = inTheQueue(queued);
      if (progress) status.textContent = `${progress.doing} ${progress.done + 1} of ${progress.total}…`;
      onEvent(event);
    }
    Object.assign(status, { className: "soft", textContent: "" });
    return true;
  } catch ({ name, message }) {
    const isStop = name === "AbortError";
    Object.assign(status, { className: isStop ? "soft" : "notice bad", textContent: isStop ? "Stopped." : message });
    return false;
  } finally {
    swap(start, stop);
  }
}

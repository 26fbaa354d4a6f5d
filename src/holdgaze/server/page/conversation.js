// The conversation that is shown: opening it, asking in it, and what can be done with it as a whole.

import { call, request, url } from "./api.js";
import { refreshChats } from "./chats.js";
import { attempt, byId, choose, copy, counted, element, notice } from "./dom.js";
import { label, library } from "./files.js";
import { kept } from "./kept.js";
import { chooseScope } from "./scope.js";
import { TurnView } from "./turn.js";

const TITLE_CHARACTERS = 80;
// A new one has no id until its first question.
const chosenFirst = kept(sessionStorage, "under");
let shown = { id: null, under: JSON.parse(chosenFirst.get() ?? "[]"), views: [] };

export const shownId = () => shown.id;
export const running = () => shown.views.findLast((view) => view.turn.is_running);
const address = (rest = "") => url(`conversations/${encodeURIComponent(shown.id)}${rest}`);

export async function openConversation(id, under = []) {
  if (!id && !shown.id && !under.length) ({ under } = shown); // chosen for a question that is not yet asked
  for (const view of shown.views) view.leave();
  const own = (shown = { id, under, views: [] });
  byId("turns").replaceChildren();
  describe();
  if (!id) return byId("question").focus();
  try {
    const { turns, ...saved } = await call(address());
    if (shown !== own) return;
    Object.assign(own, saved);
    turns.map(add).at(-1)?.element.scrollIntoView();
  } catch (error) {
    if (shown !== own) return;
    byId("turns").replaceChildren(element("div.turn", notice(error.message, "bad")));
    if (error.status === 404) own.id = null;
  }
  describe();
}
library.addEventListener("change", () => describe()); // a file's label depends on the others
addEventListener("reconnect", () => shown.id && openConversation(shown.id));

function describe() {
  const { id, title = "", under } = shown;
  chosenFirst.set(JSON.stringify(id ? [] : under));
  byId("chat-bar").hidden = !title;
  byId("welcome").hidden = Boolean(id) || byId("turns").hasChildNodes();
  byId("chat-title").textContent = title;
  document.title = title ? `${title} · holdgaze` : "holdgaze";
  Object.assign(byId("export"), { href: address("/markdown"), download: "" });
  const sources = under.length === 1 ? label(under[0]) : counted(under.length, "source");
  byId("scope").textContent = `From ${under.length ? sources : "all files"}`;
  showWhetherRunning();
}

function showWhetherRunning() {
  byId("stop").hidden = !running();
  byId("send").ariaDisabled = running() ? "true" : null;
}

function add(turn) {
  const view = new TurnView(turn, showWhetherRunning);
  shown.views.push(view);
  byId("turns").append(view.element);
  return view;
}

/** It ends once the server has saved the question. */
export async function ask(question, images = []) {
  const own = shown;
  if (!own.id) {
    const title = [...question.replace(/\s+/g, " ")].slice(0, TITLE_CHARACTERS).join("");
    Object.assign(own, await call(url("conversations"), { json: { title, under: own.under } }));
  }
  const { conversation, turn } = await call(url(`conversations/${own.id}/turns`), { json: { question, images } });
  Object.assign(own, conversation);
  if (shown === own) {
    if (!byId("ask").hidden) history.replaceState(null, "", `#chat/${own.id}`);
    byId("turns").querySelector(".turn:not(article)")?.remove();
    add(turn).element.scrollIntoView();
    describe();
  }
  refreshChats();
}

addEventListener("again", attempt(({ detail }) => running() || ask(detail)));

export async function summarise(path) {
  await openConversation(null, [path]);
  await ask(`Summarise ${label(path)}`);
  location.hash = `chat/${shown.id}`;
}

async function change(json) {
  Object.assign(shown, shown.id ? await call(address(), { method: "PATCH", json }) : json);
  describe();
  refreshChats();
}

byId("scope").onclick = attempt(async () => {
  const under = await chooseScope(shown.under);
  if (under) await change({ under });
});
byId("chat-actions").onclick = () => byId("chat-actions").hidePopover();
byId("rename").onclick = attempt(async () => {
  byId("chat-actions").hidePopover(); // now, so that the dialog gives the focus back to its button
  const field = element("input", { value: shown.title, ariaLabel: "Title", maxLength: 200, pattern: ".*\\S.*", required: true });
  const choice = choose("Rename the conversation", field, "Rename");
  field.select();
  if (await choice) await change({ title: field.value.trim() });
});
byId("copy-chat").onclick = attempt(async () => copy(await (await request(address("/markdown"))).text()));
byId("delete").onclick = attempt(async () => {
  const effect = element("p", `“${shown.title}” is deleted for good, with its photos and marks.`);
  if (!(await choose("Delete the conversation?", effect, "Delete"))) return;
  await call(address(), { method: "DELETE" });
  location.replace("#new");
});

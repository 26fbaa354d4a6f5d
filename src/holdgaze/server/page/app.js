// Which view the address shows, and where a dropped or pasted file goes.

import { signInByLink, startSession } from "./api.js";
import { refreshChats } from "./chats.js";
import "./check.js";
import { attach, isPhoto } from "./composer.js";
import { openConversation, shownId } from "./conversation.js";
import { byId } from "./dom.js";
import { refreshFiles } from "./files.js";
import "./grid.js";
import "./library.js";
import { refreshMe } from "./me.js";
import { showTab } from "./review.js";
import { search } from "./search.js";
import { closeSheet } from "./sheet.js";
import { dropped, upload } from "./uploads.js";
import { refreshUsers } from "./users.js";
import { showSource } from "./viewer.js";

const VIEWS = ["ask", "search", "review", "library", "users"];
const isLibrary = () => location.hash === "#library";

function route() {
  const [name, argument = ""] = location.hash.slice(1).split(/\/(.*)/s);
  const view = [...VIEWS, "chats"].includes(name) ? name : "ask";
  document.body.dataset.view = view;
  for (const each of VIEWS) byId(each).hidden = each !== (view === "chats" ? "ask" : view);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view === (view === "users" ? "library" : view) ? "page" : null;
  }
  if (name === "chat" && argument !== shownId()) openConversation(argument);
  if (name === "new" || !name) openConversation(null);
  if (name === "ask" && shownId()) history.replaceState(null, "", `#chat/${shownId()}`);
  if (view === "search") search(new URLSearchParams(argument).get("q") ?? "");
  if (view === "review") showTab(argument);
  if (view === "users") refreshUsers();
  if (view === "library") refreshMe();
  refreshFiles();
  refreshChats();
  // A citation's link, such as a chat client has.
  const { id, path, quote, start_s } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (id && path) showSource({ id, path, quote: quote ?? "", start_s: start_s && Number(start_s) });
  else closeSheet();
}

/** Photos are for asking about, unless the library is open. Anything else is for the library. */
function receive(event, transfer) {
  const files = [...transfer.files];
  if (!files.length) return;
  event.preventDefault();
  if (!isLibrary() && files.every(isPhoto)) return attach(files);
  location.hash = "library";
  dropped(transfer).then(upload);
}

const hint = byId("drop-hint");
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  hint.textContent = isLibrary() ? "Drop files to add them" : "Drop a photo to ask about, or files to add";
  hint.hidden = false;
});
addEventListener("dragleave", (event) => (hint.hidden ||= !event.relatedTarget));
addEventListener("drop", (event) => {
  hint.hidden = true;
  receive(event, event.dataTransfer);
});
addEventListener("paste", (event) => {
  // Text that is copied from Word or Excel comes with a picture of itself.
  if (!event.clipboardData.types.includes("text/rtf")) receive(event, event.clipboardData);
});
addEventListener("hashchange", async () => ((await signInByLink()) ? location.reload() : route()));

await startSession();
refreshMe();
route();

// Which view is shown, and where a dropped or pasted file goes.

import { openSession } from "./api.js";
import { attach, isPhoto } from "./ask.js";
import { byId } from "./dom.js";
import { refresh, upload } from "./library.js";
import { closeSheet } from "./sheet.js";
import { showSource } from "./viewer.js";

const isLibrary = () => location.hash === "#library";

function route() {
  byId("library").hidden = !isLibrary();
  byId("ask").hidden = isLibrary();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (link.hash === "#library") === isLibrary() ? "page" : null;
  }
  refresh();
  // A citation's link from a chat client.
  const { id, path, quote, start_s } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (id && path) showSource({ id, path, quote: quote ?? "", start_s: start_s && Number(start_s) });
  else closeSheet();
}

/** Photos are for asking about, unless the library is open. Anything else is for the library. */
function receive(event, { files: [...files] }) {
  if (!files.length) return;
  event.preventDefault();
  if (!isLibrary() && files.every(isPhoto)) return attach(files);
  location.hash = "library";
  upload(files);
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
addEventListener("hashchange", route);

await openSession().catch(() => null);
route();

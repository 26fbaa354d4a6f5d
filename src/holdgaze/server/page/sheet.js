// The panel beside the conversation. On a narrow screen it covers the page instead.

import { byId, element, notice } from "./dom.js";

const sheet = byId("sheet");
const body = byId("sheet-body");
const wide = matchMedia("(min-width: 960px)");
let loading = null;
let opener = null;

/** `load` gets a signal that fires when the sheet closes or moves on, and gives the contents. */
export async function openSheet(title, subtitle, waiting, load) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  if (!sheet.contains(document.activeElement)) opener = document.activeElement;
  byId("sheet-title").textContent = title;
  byId("sheet-subtitle").textContent = subtitle;
  body.replaceChildren(element("p.waiting", { role: "status" }, waiting));
  if (!sheet.open) wide.matches ? sheet.show() : sheet.showModal();
  byId("sheet-close").focus();
  const contents = await load(signal).catch((error) => [notice(error.message, "bad")]);
  if (!signal.aborted) body.replaceChildren(...contents.filter(Boolean));
}

export const closeSheet = () => sheet.close();

sheet.onclose = () => {
  if (sheet.open) return; // it was opened again before this event came
  loading?.abort();
  body.replaceChildren(); // which also stops a video
  opener?.focus();
};
sheet.addEventListener("click", (event) => event.target === sheet && closeSheet()); // on the backdrop
byId("sheet-close").onclick = wide.onchange = closeSheet;
addEventListener("keydown", (event) => event.key === "Escape" && closeSheet());

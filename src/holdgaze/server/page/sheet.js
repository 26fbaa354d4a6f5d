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
  if (!sheet.open && wide.matches) sheet.show();
  else if (!sheet.open) {
    sheet.showModal();
    history.pushState({ isSheet: true }, ""); // so that Back closes it
  }
  byId("sheet-close").focus();
  const contents = await load(signal).catch((error) => [notice(error.message, "bad")]);
  if (signal.aborted) return;
  body.replaceChildren(...contents.filter(Boolean));
  const isDrawn = body.querySelector(".drawn"); // which shows its own place
  if (!isDrawn) (body.querySelector(".cited mark") ?? body.querySelector(".cited"))?.scrollIntoView({ block: "center" });
}

export const closeSheet = () => sheet.close();

sheet.onclose = () => {
  if (sheet.open) return; // it was opened again before this event came
  loading?.abort();
  body.replaceChildren(); // which also stops a video
  // This event comes late, and the focus may have moved on.
  if (document.activeElement === document.body || sheet.contains(document.activeElement)) opener?.focus();
  if (history.state?.isSheet) history.back();
};
sheet.addEventListener("click", (event) => event.target === sheet && closeSheet()); // on the backdrop
byId("sheet-close").onclick = wide.onchange = closeSheet;
addEventListener("popstate", () => sheet.matches(":modal") && !history.state?.isSheet && closeSheet());
addEventListener("keydown", ({ key }) => key === "Escape" && !document.querySelector(".question:is(:modal, :focus-within)") && closeSheet());

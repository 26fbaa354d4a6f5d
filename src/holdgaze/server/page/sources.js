// A citation or a hit: as a number in the text with a preview, and as a card.

import { url } from "./api.js";
import { byId, element, table } from "./dom.js";
import { place } from "./files.js";
import { showSource } from "./viewer.js";

const EXCERPT = 240;
const LINKED_QUOTE = 500;
const MARGIN = 8;
const preview = byId("preview");

const shortened = (text, length) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);

/** Its address opens the same place in a new tab. */
function link(selector, hit, ...children) {
  const { id, path, start_s } = hit;
  const quote = (hit.quote ?? "").split(hit.rows ? "\n" : null)[0].slice(0, LINKED_QUOTE);
  const href = `#${new URLSearchParams({ id, path, quote, ...(start_s != null && { start_s }) })}`;
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    hidePreview();
    showSource(hit);
  };
  return element(selector, { href, onclick, draggable: false }, children);
}

/** Copied with its sentence, it is "[1]". */
export function marker(citation) {
  const [open, close] = ["[", "]"].map((bracket) => element("span.bracket", bracket));
  const own = link("a.number", citation, open, `${citation.n}`, close);
  own.ariaLabel = `Source ${citation.n}: ${place(citation)}`;
  own.setAttribute("aria-describedby", preview.id);
  // Not for a finger, which has no way to leave it.
  own.onpointerenter = ({ pointerType }) => pointerType === "mouse" && showPreview(own, citation);
  own.onfocus = () => own.matches(":focus-visible") && showPreview(own, citation);
  own.onpointerleave = own.onblur = hidePreview;
  return own;
}

function showPreview(anchor, citation) {
  const quote = element("p.passage", { dir: "auto" }, shortened(citation.quote, 2 * EXCERPT) || "Seen in its picture.");
  preview.replaceChildren(element("p.name", place(citation)), quote);
  preview.hidden = false;
  const { left, top, bottom } = anchor.getBoundingClientRect();
  const fitsBelow = bottom + MARGIN + preview.offsetHeight < innerHeight;
  preview.style.left = `${Math.max(Math.min(left - 24, innerWidth - preview.offsetWidth - MARGIN), MARGIN)}px`;
  preview.style.top = `${fitsBelow ? bottom + MARGIN : top - MARGIN - preview.offsetHeight}px`;
}

const hidePreview = () => (preview.hidden = true);
addEventListener("keydown", (event) => event.key === "Escape" && hidePreview());
for (const type of ["hashchange", "pointerdown"]) addEventListener(type, hidePreview);
addEventListener("wheel", hidePreview, { passive: true });

/** A click anywhere on it opens the file, unless it was to select the text. */
export function sourceCard(hit, remark, quoted = [hit]) {
  const open = (source) => (event) => {
    event.stopPropagation();
    if (!event.target.closest("a") && getSelection().isCollapsed) showSource(source);
  };
  const isOwn = ({ quote }) => !quoted.some((other) => other.quote !== quote && other.quote.includes(quote));
  const isSeen = quoted.some(({ quote }) => quote === "");
  const quotation = (each) => element("q", { dir: "auto", onclick: open(each) }, each.quote);
  return element(
    "div.source.card",
    { onclick: open(hit) },
    element("span.number", `${hit.n}`),
    link("a.name", hit, place(hit), hit.date && !place(hit).includes(hit.date) && element("span.soft", ` · ${hit.date}`)),
    hit.rows ? rows(hit) : hit.header ? cells([hit.header, hit.quote]) : quoted.some(({ quote }) => quote) ? quoted.filter(isOwn).map(quotation) : !isSeen && excerpt(hit),
    isSeen && element("img.figure", { src: url(`passages/${hit.id}/picture`), alt: "The picture that this was seen in" }),
    remark && element("span.soft", remark),
  );
}

const excerpt = ({ text }) => element("span.soft.excerpt", { dir: "auto" }, shortened(text.replace(/\n+/g, "\n"), EXCERPT));

const cells = (lines) => table(lines.map((line) => line.split(" | ")));

/** The first few that a query used, under their header. */
function rows({ text, quote, row_count }) {
  const header = text.slice(0, -quote.length - 1);
  const lines = quote.split("\n");
  const more = row_count - lines.length;
  return [
    cells([header, ...lines]),
    more > 0 && element("span.soft", `and ${more.toLocaleString("en")} more`),
  ];
}

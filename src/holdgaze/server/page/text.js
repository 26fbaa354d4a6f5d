// A file's text, passage by passage, with more loaded as it is scrolled.

import { url } from "./api.js";
import { element, notice, table } from "./dom.js";
import { clock, linesOf } from "./files.js";

const AT_ONCE = 60; // as the server gives them
const CELLS = " | ";

export function marked(text, quote) {
  const start = quote ? text.indexOf(quote) : -1;
  if (start < 0) return text;
  return [text.slice(0, start), element("mark", quote), text.slice(start + quote.length)];
}

/** `file` has the passages from `start` on, and `stretch(start)` gives others. `seek` plays a moment. */
export function documentText(file, start, stretch, cited, quote, seek) {
  const draw = (passages, above) =>
    passages.map((passage, at) => {
      const own = passageView(passage, passages[at - 1] ?? above, file.reader, passage === cited && quote, seek);
      own.classList.toggle("cited", passage === cited);
      return own;
    });

  const more = (words, load) => {
    const button = element("button.quiet", words);
    button.onclick = async () => {
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true";
      button.replaceWith(...(await load().catch(({ message }) => [notice(message, "bad")])).filter(Boolean));
    };
    return button;
  };
  const earlier = (end) =>
    end > 0 &&
    more("Show earlier text", async () => {
      const from = Math.max(end - AT_ONCE, 0);
      return [earlier(from), ...draw((await stretch(from)).passages.slice(0, end - from))];
    });
  const later = (from, above) => {
    if (from >= file.total) return null;
    const button = more("Show later text", async () => {
      const { passages } = await stretch(from);
      return [...draw(passages, above), later(from + AT_ONCE, passages.at(-1))];
    });
    new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && button.click()).observe(button);
    return button;
  };
  return element("div.document", earlier(start), draw(file.passages), later(start + AT_ONCE, file.passages.at(-1)));
}

function passageView(passage, above, reader, quote, seek) {
  const { id, title, text, page, lines, start_s, has_picture } = passage;
  const body = text.startsWith(title) ? text.slice(title.length).replace(/^\n/, "") : text;
  const isCode = ["code", "notebook"].includes(reader) && lines;
  const rows = body.split("\n");
  const isTable = !isCode && rows.length > 1 && rows[0].includes(CELLS) && !body.includes("\n\n");
  const where = [page !== above?.page && page && `Page ${page}`, isCode && linesOf(lines)];
  const moment = start_s != null && (seek ? element("button.plain", { onclick: () => seek(start_s) }, clock(start_s)) : clock(start_s));
  return element(
    "section",
    [...where, moment].filter(Boolean).map((each) => element("p.soft", each)),
    title && title !== above?.title && element("h3", { dir: "auto" }, marked(title, !body.includes(quote) && quote)),
    has_picture && element("img", { src: url(`passages/${id}/picture`), alt: "A figure", loading: "lazy" }),
    isTable ? rowsView(rows, quote) : body && element(isCode ? "pre.passage" : "p.passage", { dir: "auto" }, marked(body, quote)),
  );
}

function rowsView(rows, quote) {
  const isQuoted = (row) => quote && (quote.split("\n").includes(row) || row.includes(quote));
  // A part of a wide table has only some of the row's cells.
  const isPart = (row) => quote && !rows.some(isQuoted) && row.split(CELLS).every((cell) => quote.split(CELLS).includes(cell));
  const cells = (row) => ` ${row}`.split(CELLS).map((cell) => cell.trim());
  return table(rows.map((row) => cells(row).map((cell) => (cell && (isQuoted(row) || isPart(row)) ? element("mark", cell) : cell))));
}

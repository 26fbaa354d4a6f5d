// "What did retrieval change?": the answers with and without the passages, and where it looked.

import { call, request, url } from "./api.js";
import { dataUrl, element, percent } from "./dom.js";
import { place } from "./files.js";
import { openSheet } from "./sheet.js";

const NAMES = { closed: "Without passages", rag: "With plain RAG" };
const NO_ANSWER = /^(unanswerable\W*)?$/i;
const explained = new WeakMap(); // by answer, since it takes a while

/** `photos` are their addresses, and `under` the places that the answer was taken from. */
export function showExplanation(answer, photos, under) {
  const waiting = "Answering again, with and without the passages…";
  openSheet("What did retrieval change?", answer.question, waiting, async (signal) => {
    if (!explained.has(answer)) {
      const images = await Promise.all(photos.map(async (src) => dataUrl(await (await request(src)).blob())));
      const json = { question: answer.question, images, methods: [], under: under.length ? under : null };
      explained.set(answer, await call(url("explain"), { json, signal }));
    }
    const explanation = explained.get(answer);
    return [
      element("p.lead", inPlainWords(explanation)),
      element("div.views", explanation.answers.map((row) => view(row, explanation))),
      explanation.heat_maps.length > 0 &&
        element("p.soft", "Each map is brightest where the model looked most as it answered."),
      ...passages(explanation),
    ];
  });
}

/** The server's sentence names methods, and quotes the model's own word for having no answer. */
function inPlainWords({ summary, method }) {
  const plain = (part) => part.replaceAll(/ under \S+\.$/g, ".").replaceAll(` ${method} `, " holdgaze ");
  const parts = summary.split(/(“[^”]*”)/);
  return parts.map((part, at) => (at % 2 ? (NO_ANSWER.test(part.slice(1, -1)) ? "“no answer”" : part) : plain(part))).join("");
}

function view(row, { attention, heat_maps }) {
  // Where the method in use can't be watched, the last entry is of another.
  const at = attention.findIndex((each) => each.method === row.method);
  const name = NAMES[row.method] ?? "With holdgaze";
  const share = attention[at]?.picture_share;
  return element(
    "figure.card.stack",
    element("h3", name),
    (heat_maps[at] ?? []).map((src) => element("img", { src, alt: `Attention: ${name}` })),
    NO_ANSWER.test(row.answer) ? element("p.soft", "No answer") : element("p", { dir: "auto" }, row.answer),
    share != null && element("p.soft", `${percent(share, 1)} of attention on the photo`),
  );
}

function passages({ passages, attention }) {
  const shares = attention.at(-1)?.passage_shares;
  const rows = passages.map((hit, at) =>
    element(
      "div",
      element("p.name", place(hit)),
      element("p.soft.passage", { dir: "auto" }, hit.text),
      shares?.[at] != null && element("meter", { value: shares[at], ariaHidden: true }),
      shares && element("p.soft", shares[at] == null ? "Left out" : `${percent(shares[at], 1)} of attention`),
    ),
  );
  return rows.length ? [element("h3", "What search found"), ...rows] : [];
}

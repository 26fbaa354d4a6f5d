// "What did retrieval change?": the answers with and without the passages, and where it looked.

import { call, url } from "./api.js";
import { element, percent, place } from "./dom.js";
import { openSheet } from "./sheet.js";

const NAMES = { closed: "Without passages", rag: "Plain RAG" };
const explained = new WeakMap(); // by answer, since it takes a while

export function showExplanation(answer, images) {
  const waiting = "Answering again, with and without the passages…";
  openSheet("What did retrieval change?", answer.question, waiting, async (signal) => {
    const json = { question: answer.question, images, methods: [] };
    if (!explained.has(answer)) explained.set(answer, await call(url("explain"), { json, signal }));
    const explanation = explained.get(answer);
    return [
      element("p.lead", explanation.summary),
      element("div.views", explanation.answers.map((row) => view(row, explanation))),
      explanation.heat_maps.length > 0 &&
        element("p.soft", "Each map is brightest where the model looked most as it answered."),
      ...passages(explanation),
    ];
  });
}

function view(row, { attention, heat_maps }) {
  const at = attention.findIndex((each) => each.method === row.method);
  const name = NAMES[row.method] ?? `holdgaze (${row.ran.split(":")[0]})`;
  const share = attention[at]?.picture_share;
  return element(
    "figure.card.stack",
    element("h3", name),
    (heat_maps[at] ?? []).map((src) => element("img", { src, alt: `Attention: ${name}` })),
    element("p", { dir: "auto" }, row.answer || "(nothing)"),
    share != null && element("p.soft", `${percent(share, 1)} of attention on the photo`),
  );
}

function passages({ passages, attention }) {
  const shares = attention.at(-1)?.passage_shares;
  const max = Math.max(...(shares ?? []));
  const rows = passages.map((hit, at) =>
    element(
      "div",
      element("p.name", place(hit)),
      element("p.soft.passage", { dir: "auto" }, hit.text),
      shares?.[at] != null && element("meter", { max, value: shares[at], ariaHidden: true }),
      shares && element("p.soft", shares[at] == null ? "Left out" : `${percent(shares[at], 1)} of attention`),
    ),
  );
  return rows.length ? [element("h3", "What search found"), ...rows] : [];
}

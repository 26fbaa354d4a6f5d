// A finished answer, with its evidence.

import { counted, element, fileName, notice, percent, place } from "./dom.js";
import { showExplanation } from "./explain.js";
import { showSource } from "./viewer.js";

const EXCERPT = 160;
const BASES = {
  picture: "This comes from the photo alone, not from your files.",
  none: "No passage supports this answer, so check it before you rely on it.",
};

export function answerParts(answer, images) {
  const disputed = new Set(answer.disagreement.map(({ citation }) => citation.n));
  const cited = new Set(answer.citations.map(({ n }) => n));
  const others = answer.passages.flatMap((hit, at) => (cited.has(at + 1) ? [] : { ...hit, n: at + 1 }));
  return [
    element("p.answer", { dir: "auto" }, text(answer)),
    ...answer.steps.filter((step) => step.where === "table").map(({ query }) => element("pre.query", query)),
    !answer.abstained && answer.claims.length > 0 && answer.basis in BASES && notice(BASES[answer.basis]),
    disputed.size > 0 && notice("Your files disagree."),
    ...answer.disagreement.map(({ answer, citation, date }) =>
      source(citation, `${answer.replace(/\.$/, "")} · file last changed on ${date}`),
    ),
    ...answer.citations.filter(({ n }) => !disputed.has(n)).map((each) => source(each)),
    answer.basis !== "picture" && answer.matched && match(answer.matched),
    others.length > 0 && uncited(others, answer.abstained),
    answer.reasoning && element("p.soft", `The model's reasoning, unverified: ${answer.reasoning}`),
    answer.relevance && element("p.soft", `Its relevance scores, of 9: ${answer.relevance.join(" ")}`),
    ...answer.notes.map((note) => element("p.soft", note)),
    footer(answer, images),
  ].filter(Boolean);
}

/** The text as written, with each mark after a claim made a button or a badge. */
function text(answer) {
  if (answer.abstained || answer.basis !== "documents" || answer.method === "tracks") {
    return answer.answer;
  }
  let rest = answer.answer;
  const parts = answer.claims.flatMap((claim, at) => {
    const words = claim.text.replace(/ *\|$/, ""); // a row's mark is inside its last cell
    const start = rest.indexOf(words);
    if (start < 0) return [];
    const before = rest.slice(0, start);
    rest = rest.slice(start + words.length).replace(/^(\s+\[(\d+|unsupported)\])+/, "");
    if (!claim.citations.length) {
      return [before, element("span.unsupported", words), element("span.badge.warn", "unsupported")];
    }
    const own = [...new Set(claim.citations)].map((n) => {
      const same = answer.citations.filter((citation) => citation.n === n);
      const earlier = answer.claims.slice(0, at).flatMap((each) => each.citations.filter((other) => other === n));
      return same[earlier.length] ?? same[0];
    });
    return [before, words, ...own.map(marker)];
  });
  return [...parts, rest];
}

function marker(citation) {
  const ariaLabel = `Source ${citation.n}: ${place(citation)}`;
  return element("button.number", { ariaLabel, onclick: () => showSource(citation) }, `${citation.n}`);
}

function source(hit, remark) {
  const excerpt = hit.text.length > EXCERPT ? `${hit.text.slice(0, EXCERPT)}…` : hit.text;
  return element(
    hit.rows ? "button.source.rows" : "button.source",
    { onclick: () => showSource(hit) },
    element("span.number", `${hit.n}`),
    element("span.name", place(hit)),
    hit.quote ? element("q", { dir: "auto" }, hit.quote) : element("span.soft", excerpt),
    remark && element("span.soft", remark),
  );
}

function match({ title, path, strength }) {
  const subject = `${title || fileName(path)} (${percent(strength)})`;
  if (strength < 0.5) return notice(`The photo was only weakly matched to ${subject}.`);
  return element("p.soft", `The photo was matched to ${subject}.`);
}

function uncited(hits, abstained) {
  const title = abstained ? "The nearest passages" : `${counted(hits.length, "passage")} read but not cited`;
  return element("details", { open: abstained }, element("summary", title), hits.map((hit) => source(hit)));
}

function footer(answer, images) {
  const onclick = () => showExplanation(answer, images);
  return element(
    "div.footer",
    !["tracks", "table"].includes(answer.method) && element("button", { onclick }, "What did retrieval change?"),
    element("span.soft", `${fileName(answer.model)} · ${answer.seconds.toFixed(1)} s`),
  );
}

// A finished answer, with its evidence.

import { counted, element, notice, percent } from "./dom.js";
import { label } from "./files.js";
import { markdown } from "./markdown.js";
import { marker, sourceCard } from "./sources.js";

const SLOT = /\uFDD0(\d+)\uFDD1/; // in no text, since these are noncharacters
const BADGES = { computed: "computed", inferred: "inferred from", seen: "seen in" };
const BASES = {
  picture: "This comes from the photo alone, not from your files.",
  none: "No passage supports this answer, so check it before you rely on it.",
};

export function answerParts(answer) {
  const disputed = new Set(answer.disagreement.map(({ citation }) => citation.n));
  const cited = new Set(answer.citations.map(({ n }) => n));
  const others = answer.passages.flatMap((hit, at) => (cited.has(at + 1) ? [] : { ...hit, n: at + 1 }));
  // A passage's quotes share its card. Each track has one of its own, since each has its moment.
  const undisputed = answer.citations.filter(({ n }) => !disputed.has(n));
  const byPassage = Object.groupBy(undisputed, ({ n, frame_s, quote }) => (frame_s == null ? n : `${n} ${quote}`));
  const queries = answer.steps.filter((step) => step.where === "table").map(({ query }) => query);
  const formulas = new Set([...queries, ...answer.claims.map(({ formula }) => formula).filter(Boolean)]);
  const researched = answer.steps[0]?.where === "text" ? answer.steps : [];
  return [
    ...researched.map(stepLine),
    text(answer),
    ...[...formulas].map((formula) => element("pre.query", formula)),
    !answer.abstained && answer.claims.length > 0 && answer.basis in BASES && notice(BASES[answer.basis]),
    disputed.size > 0 && notice("Your files disagree."),
    ...answer.disagreement.map(({ answer, citation, date, is_latest }) =>
      sourceCard(citation, `${answer.replace(/\.$/, "")} · ${date ?? "no date"}${is_latest ? ", the later" : ""}`),
    ),
    ...Object.values(byPassage).map((quotes) => sourceCard(quotes[0], null, quotes)),
    answer.basis !== "picture" && answer.matched && match(answer.matched),
    others.length > 0 && uncited(others, answer.abstained),
    answer.reasoning && element("p.soft", `The model's reasoning, unverified: ${answer.reasoning}`),
    answer.relevance && element("p.soft", `Its relevance scores, of 9: ${answer.relevance.join(" ")}`),
    ...answer.notes.map((note) => element("p.soft", note)),
  ].filter(Boolean);
}

export function stepLine({ where, query, found }) {
  return element("p.soft.step", `Searched the ${where} for “${query}”: ${found.length ? counted(found.length, "passage") : "nothing new"}`);
}

/** The marks after each claim become links or a badge, wherever Markdown puts them. */
function text(answer) {
  const isMarked = !answer.abstained && answer.basis === "documents" && answer.method !== "tracks";
  const shown = element("div.answer", markdown(isMarked ? withSlots(answer) : answer.answer));
  const walker = document.createTreeWalker(shown, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (isMarked && walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    // A mark stays on the line of its sentence's last word.
    const parts = node.data.split(SLOT);
    const last = (at) => /\S{0,20} $/u.exec(parts[at])?.[0] ?? "";
    const piece = (part, at) =>
      at % 2
        ? element("span.kept", last(at - 1), element("span.marks", marks(answer, Number(part))))
        : part.slice(0, part.length - (at + 1 < parts.length ? last(at).length : 0));
    node.replaceWith(...parts.map(piece));
  }
  for (const table of shown.querySelectorAll("table:has(.marks)")) {
    // In a column of their own, which stays in view as a wide table scrolls.
    for (const row of table.rows) row.append(element("td.cited-by", [...row.querySelectorAll(".marks")]));
  }
  return shown;
}

function withSlots(answer) {
  let rest = answer.answer.replace(/[\uFDD0\uFDD1]/g, "");
  const parts = answer.claims.map((claim, at) => {
    const words = claim.text.replace(/ *\|$/, ""); // a row's mark is inside its last cell
    const start = rest.indexOf(words);
    if (start < 0) return "";
    const upToEnd = rest.slice(0, start + words.length);
    // Its marks are after any asterisks that close with it.
    const [all, closing] = /^([*_`]*)(\s+\[(\d+|unsupported|inferred)\])*/.exec(rest.slice(upToEnd.length));
    rest = rest.slice(upToEnd.length + all.length);
    return `${upToEnd}${closing} \uFDD0${at}\uFDD1`;
  });
  return parts.join("") + rest;
}

function marks({ claims, citations, method }, at) {
  const { status = claims[at].citations.length ? "stated" : "unsupported" } = claims[at]; // an earlier release's has none
  if (status === "unsupported") return element("span.badge.warn", "unsupported");
  const markers = [...new Set(claims[at].citations)].map((n) => {
    const same = citations.filter((citation) => citation.n === n);
    const earlier = claims.slice(0, at).flatMap((each) => each.citations.filter((other) => other === n));
    return marker(same[earlier.length] ?? same[0]);
  });
  const isListed = method === "library" && status === "computed" && markers.length > 0;
  return status in BADGES && !isListed ? [element("span.badge", markers.length ? BADGES[status] : status), ...markers] : markers;
}

function match({ title, path, strength }) {
  const subject = `${title || label(path)} (${percent(strength)})`;
  if (strength < 0.5) return notice(`The photo was only weakly matched to ${subject}.`);
  return element("p.soft", `The photo was matched to ${subject}.`);
}

function uncited(hits, abstained) {
  const title = abstained ? "The nearest passages" : `${counted(hits.length, "passage")} read but not cited`;
  return element("details", { open: abstained }, element("summary", title), hits.map((hit) => sourceCard(hit)));
}

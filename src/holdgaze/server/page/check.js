// A pasted draft, each sentence with its status and its quotes.

import { byId, counted, element } from "./dom.js";
import { runJob, scopeButton } from "./review.js";
import { sourceCard } from "./sources.js";

const TONES = { stated: "good", computed: "good", inferred: "neutral", contradicted: "bad", unsupported: "warn" };
const choice = { under: [] };
scopeButton(byId("check-scope"), choice);

function checked({ text, status, formula, citations }) {
  const byPassage = Object.values(Object.groupBy(citations, ({ n }) => n));
  const title = status === "contradicted" ? "Your files say" : counted(citations.length, "quote");
  const quotes = byPassage.map((own) => sourceCard(own[0], null, own));
  return element(
    "li.stack",
    element("p", { dir: "auto" }, element(`span.badge.${TONES[status]}`, status), " ", text),
    formula && element("pre.query", formula),
    quotes.length > 0 && element("details", { open: status === "contradicted" }, element("summary", title), quotes),
  );
}

byId("check-form").onsubmit = async (event) => {
  event.preventDefault();
  if (byId("check-start").hidden) return;
  const claims = [];
  byId("claims").replaceChildren();
  const hasEnded = await runJob("check", "check", { text: byId("draft").value, ...choice }, ({ claim }) => {
    if (!claim) return;
    claims.push(claim);
    byId("claims").append(checked(claim));
  });
  const tally = Object.entries(Object.groupBy(claims, ({ status }) => status)).map(([status, own]) => `${own.length} ${status}`);
  if (hasEnded) byId("check-status").textContent = claims.length ? `${counted(claims.length, "claim")}: ${tally.join(", ")}.` : "It makes no claim.";
};

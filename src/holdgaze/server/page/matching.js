// The row or sentence of a hit that has the query's words.

import { fold } from "./dom.js";

const STEM = 5; // letters, so that "descaling" finds "descale"
const CELLS = " | ";
const words = new Intl.Segmenter(undefined, { granularity: "word" });
const sentences = new Intl.Segmenter(undefined, { granularity: "sentence" });

const stem = (word) => (/\d/.test(word) ? word : word.slice(0, STEM));
const stems = (text) => new Set([...words.segment(fold(text))].filter((each) => each.isWordLike).map(({ segment }) => stem(segment)));
const parts = (line) => (line.includes(CELLS) ? [line] : [...sentences.segment(line)].map(({ segment }) => segment.trim()));

/** Its `quote` and, for a row, the table's `header`. A word counts for less the more parts have it. */
export function matchIn(text, query) {
  const all = text.split("\n").flatMap(parts).filter(Boolean);
  const own = all.map(stems);
  const weights = [...stems(query)].map((word) => [word, 1 / own.filter((each) => each.has(word)).length]);
  const scores = own.map((each) => weights.reduce((sum, [word, weight]) => sum + (each.has(word) ? weight : 0), 0));
  const header = all.find((part) => part.includes(CELLS));
  // A query often names the column as well as the row.
  if (header && scores.some((score, at) => score && all[at] !== header && all[at].includes(CELLS))) scores[all.indexOf(header)] = 0;
  const quote = all[scores.lastIndexOf(Math.max(...scores))];
  if (!scores.some(Boolean)) return {};
  return { quote, header: quote !== header && quote.includes(CELLS) ? header : null };
}

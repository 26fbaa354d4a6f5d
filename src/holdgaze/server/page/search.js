// Passages for a query, with no answer. The query is in the address, so Back returns to it.

import { call, url } from "./api.js";
import { byId, counted } from "./dom.js";
import { library, refreshFiles } from "./files.js";
import { matchIn } from "./matching.js";
import { sourceCard } from "./sources.js";

const HITS = 20;
let searching = null;

export async function search(query) {
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const status = byId("search-status");
  byId("query").value = query;
  byId("query").focus();
  byId("hits").replaceChildren();
  status.textContent = query && "Searching…";
  if (!query) return;
  try {
    await refreshFiles();
    if (!library.fault && library.uploads !== undefined && !library.files.some(({ passages }) => passages)) {
      throw new Error("The library has no files to search. Add some there first.");
    }
    const { hits } = await call(url("search"), { json: { query, k: HITS }, signal });
    status.textContent = `The ${counted(hits.length, "nearest passage")}`;
    byId("hits").replaceChildren(...hits.map((hit, at) => sourceCard({ ...hit, n: at + 1, ...matchIn(hit.text, query) })));
  } catch (error) {
    if (!signal.aborted) status.textContent = error.message;
  }
}

addEventListener("reconnect", () => !byId("search").hidden && !byId("hits").hasChildNodes() && search(byId("query").value));

byId("search-form").onsubmit = (event) => {
  event.preventDefault();
  const q = byId("query").value.trim();
  const hash = `#search/${new URLSearchParams({ q })}`;
  if (location.hash === hash) search(q);
  else location.hash = hash;
};

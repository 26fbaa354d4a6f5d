// What the index holds, which every view needs in order to name a file.

import { call, url } from "./api.js";
import { fileName, folderOf } from "./dom.js";

export const library = Object.assign(new EventTarget(), { files: [], folders: [], fault: null });
let namesakes = {};
let latest = 0;

/** It fires "change" on `library`. */
export async function refreshFiles() {
  const number = ++latest;
  const found = await Promise.all([call(url("files")), call(url("folders"))]).catch((error) =>
    error.isOffline ? [] : [{ fault: error.message }],
  );
  if (number !== latest || !found.length) return;
  Object.assign(library, { fault: null }, ...found);
  namesakes = Object.groupBy(library.files, ({ path }) => fileName(path));
  library.dispatchEvent(new Event("change"));
}
addEventListener("reconnect", refreshFiles);

export const isUpload = (path) => path.startsWith(`${library.uploads}/`);

export const isWebPage = (path) => /^https?:\/\//.test(path);

/** Its folder, from the name of the indexed one down. */
export function whereIs(path) {
  const folder = folderOf(path);
  if (isUpload(path)) return `Uploaded${folder.slice(library.uploads.length)}`;
  const roots = library.folders.map((each) => each.path);
  const root = roots.find((each) => path.startsWith(`${each}/`));
  const isTelling = root && roots.filter((each) => fileName(each) === fileName(root)).length === 1;
  return isTelling ? fileName(root) + folder.slice(root.length) : folder.replace(/^https?:\/+/, "");
}

/** Its name, with as much of its folder as tells it from others of that name. */
export function label(path) {
  const parts = (each) => `${whereIs(each)}/${fileName(each)}`.split("/");
  const others = (namesakes[fileName(path)] ?? []).filter((each) => each.path !== path);
  const ending = (each, count) => parts(each).slice(-count).join("/");
  let count = 1;
  while (count < parts(path).length && others.some((each) => ending(each.path, count) === ending(path, count))) count++;
  return ending(path, count);
}

export function place({ path, page, lines, start_s, sheet, rows, row_count }) {
  const parts = [label(path), page && `page ${page}`, start_s != null && clock(start_s), lines && linesOf(lines)];
  return [...parts, sheet, rows && rowsOf(rows.slice(0, 4), row_count)].filter(Boolean).join(" · ");
}

export const clock = (seconds) => new Date(1000 * seconds).toISOString().slice(11, 19).replace(/^00:0?/, "");
export const linesOf = ([first, last]) => (first === last ? `line ${first}` : `lines ${first}–${last}`);

function rowsOf(runs, count) {
  const rest = runs.reduce((left, [first, last]) => left - (last - first + 1), count);
  const named = runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
  return `${count === 1 ? "row" : "rows"} ${named}${rest ? ` and ${rest.toLocaleString()} more` : ""}`;
}

// Choosing the files and folders that a conversation draws on.

import { choose, counted, element, fileName, folderOf, matches } from "./dom.js";
import { isWebPage, label, library, refreshFiles, whereIs } from "./files.js";

const MOST_LISTED = 100;

/** It gives their paths, none for all files, or null if the user cancels. */
export async function chooseScope(under) {
  await refreshFiles();
  const chosen = new Set(under);
  const choice = await choose("Answer only from", placePicker(chosen), "Use these", "Use all files");
  return choice ? (choice === "Use these" ? [...chosen] : []) : null;
}

/** A filter and a list of boxes, which add their paths to the set `chosen`. */
export function placePicker(chosen) {
  const options = [...new Set([...chosen, ...folders(), ...files()])];
  const isFile = new Set(files());
  const list = element("ul.options");
  const filter = element("input", { type: "search", ariaLabel: "Filter", placeholder: "Filter by name" });

  const row = (path) => {
    const onchange = ({ target }) => (target.checked ? chosen.add(path) : chosen.delete(path));
    const name = path === library.uploads ? "Uploaded" : label(path);
    return element(
      "li",
      element(
        "label",
        element("input", { type: "checkbox", checked: chosen.has(path), onchange }),
        element("span", element("span.name", isFile.has(path) ? name : `${name}/`), element("span.soft", whereIs(path))),
      ),
    );
  };
  filter.oninput = () => {
    const found = options.filter((path) => matches(`${whereIs(path)}/${fileName(path)}`, filter.value));
    const more = found.length - MOST_LISTED;
    list.replaceChildren(...found.slice(0, MOST_LISTED).map(row));
    if (more > 0) list.append(element("li.soft", `${counted(more, "other")}. Filter to find one.`));
  };
  filter.oninput();
  return [filter, list];
}

const files = () => library.files.filter(({ passages }) => passages).map(({ path }) => path);

/** Each that holds a file, up to the one that was indexed. */
function folders() {
  const roots = [library.uploads, ...library.folders.map(({ path }) => path)];
  const found = new Set();
  for (const path of files()) {
    const root = isWebPage(path) ? path.split("/", 3).join("/") : roots.find((each) => path.startsWith(`${each}/`));
    for (let folder = folderOf(path); root && folder.length >= root.length; folder = folderOf(folder)) found.add(folder);
  }
  return [...found].sort();
}

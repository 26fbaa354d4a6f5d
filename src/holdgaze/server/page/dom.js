// Elements are built from nodes and strings, never from HTML, so users' text stays text.

export const byId = (id) => document.getElementById(id);

/** `element("p.soft", { title }, "text", child)`. Children that are null or false are left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const notice = (text, tone = "warn") => element(`p.notice.${tone}`, text);
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function place({ path, page, lines, start_s, sheet, rows, row_count }) {
  const time = start_s != null && new Date(1000 * start_s).toISOString().slice(11, 19);
  const parts = [fileName(path), page && `page ${page}`, time && time.replace(/^00:0?/, "")];
  if (lines) parts.push(lines[0] === lines[1] ? `line ${lines[0]}` : `lines ${lines.join("–")}`);
  return [...parts, sheet, rows && rowsOf(rows.slice(0, 4), row_count)].filter(Boolean).join(" · ");
}

function rowsOf(runs, count) {
  const rest = runs.reduce((left, [first, last]) => left - (last - first + 1), count);
  const named = runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
  return `${count === 1 ? "row" : "rows"} ${named}${rest ? ` and ${rest.toLocaleString()} more` : ""}`;
}

// A table from many documents. It fills row by row, sorts, opens each cell's source, and keeps corrections.

import { call, request, url } from "./api.js";
import { attempt, byId, choose, counted, element } from "./dom.js";
import { label } from "./files.js";
import { kept } from "./kept.js";
import { runJob, scopeButton } from "./review.js";
import { showSource } from "./viewer.js";

const stored = kept(localStorage, "grid");
const design = { under: [], columns: [{ name: "", question: "" }], ...JSON.parse(stored.get() ?? "{}") };
const remember = () => stored.set(JSON.stringify(design));
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const keyOf = (path, question) => JSON.stringify([path, question]);
let shown = { columns: [], rows: [], sortedBy: null, direction: 1 };
let corrections = new Map();

scopeButton(byId("grid-scope"), design, remember);

function showColumns() {
  const line = (column, at) => {
    const field = (part, ariaLabel, placeholder) => {
      const oninput = ({ target }) => remember(Object.assign(column, { [part]: target.value }));
      return element("input", { value: column[part], dir: "auto", ariaLabel: `${ariaLabel} of column ${at + 1}`, placeholder, oninput });
    };
    const remove = () => {
      design.columns.splice(at, 1);
      remember();
      showColumns();
      byId("add-column").focus();
    };
    return element(
      "li",
      field("name", "Name", "Notice"),
      field("question", "Question", "How much notice ends it?"),
      element("button.quiet", { type: "button", ariaLabel: `Remove column ${at + 1}`, onclick: remove }, "Remove"),
    );
  };
  byId("columns").replaceChildren(...design.columns.map(line));
}
showColumns();

byId("add-column").onclick = () => {
  design.columns.push({ name: "", question: "" });
  showColumns();
  byId("columns").lastChild.firstChild.focus();
};

const correctionOf = (row, { question }) => corrections.get(keyOf(row.path, question))?.value;
const isOutdated = (row, { name, question }) => corrections.get(keyOf(row.path, question)).found !== row.cells[name].value;
const valueOf = (row, column) => correctionOf(row, column) ?? row.cells[column.name].value ?? "";

/** Dates go by time, and amounts by size, however they are written. */
function sortable(text) {
  const day = /\b\d{4}\b/.test(text) && /\p{L}{3}|\d-\d/u.test(text) && text.length < 22 && Date.parse(text.replace(/(\d)(st|nd|rd|th)/, "$1"));
  return day ? new Date(day).toISOString() : text.replace(/(?<=\d),(?=\d{3})/g, "");
}

/** Empty cells come last, in either direction. */
function sortedRows() {
  const { rows, sortedBy, direction } = shown;
  if (!sortedBy) return rows;
  const key = (row) => (sortedBy.question ? sortable(valueOf(row, sortedBy)) : label(row.path));
  return rows.toSorted((one, other) => !key(one) - !key(other) || direction * collator.compare(key(one), key(other)));
}

function showRows() {
  const focused = document.activeElement.dataset.place;
  const heading = (column) => {
    const isSorted = shown.sortedBy === column;
    const onclick = () => showRows(Object.assign(shown, { sortedBy: column, direction: isSorted ? -shown.direction : 1 }));
    const ariaSort = isSorted ? (shown.direction > 0 ? "ascending" : "descending") : null;
    return element("th", { scope: "col", ariaSort }, placed(element("button.plain", { title: column.question ?? "", onclick }, column.name), column.name));
  };
  const head = element("thead", element("tr", [shown.document, ...shown.columns].map(heading)));
  byId("rows").replaceChildren(element("table", head, element("tbody", sortedRows().map(rowOf))));
  byId("grid-result").hidden = !shown.rows.length;
  if (focused) [...byId("rows").querySelectorAll("button")].find(({ dataset }) => dataset.place === focused)?.focus();
}

/** So that the focus outlasts drawing the table again. */
function placed(button, ...place) {
  button.dataset.place = JSON.stringify(place);
  return button;
}

function rowOf(row) {
  const open = element("button.plain.name", { onclick: () => showSource({ path: row.path }) }, label(row.path));
  return element("tr", element("th", { scope: "row" }, placed(open, row.path, null)), shown.columns.map((column) => cellOf(row, column)));
}

function cellOf(row, column) {
  const [citation] = row.cells[column.name].citations;
  const [value, isCorrected] = [valueOf(row, column), correctionOf(row, column) !== undefined];
  const source = { title: citation?.quote, dir: "auto", onclick: () => showSource(citation) };
  const edit = { ariaLabel: `Edit ${column.name} of ${label(row.path)}`, onclick: attempt(() => correct(row, column)) };
  return element(
    "td",
    citation && !isCorrected ? placed(element("button.plain.value", source, value), row.path, column.name) : element(value ? "span.value" : "span.value.soft", { dir: "auto" }, value || "not found"),
    isCorrected && (isOutdated(row, column) ? element("span.badge.warn", "changed since corrected") : element("span.badge", "corrected")),
    placed(element("button.plain.soft", edit, "Edit"), row.path, column.name, "correct"),
  );
}

async function correct(row, column) {
  const field = element("input", { dir: "auto", value: valueOf(row, column), maxLength: 8000 });
  const found = element("p.soft", `The model found: ${row.cells[column.name].value ?? "nothing"}`);
  const undo = correctionOf(row, column) === undefined ? [] : ["Use the model's"];
  const choice = await choose(`Correct ${label(row.path)}`, [element("label", column.question, field), found], "Save", ...undo);
  if (!choice) return;
  const value = choice === "Save" ? field.value.trim() : null;
  const json = { path: row.path, question: column.question, value, found: row.cells[column.name].value };
  await call(url("corrections"), { json });
  if (value === null) corrections.delete(keyOf(row.path, column.question));
  else corrections.set(keyOf(row.path, column.question), json);
  showRows();
}

byId("grid-form").onsubmit = async (event) => {
  event.preventDefault();
  if (byId("grid-start").hidden) return;
  const typed = design.columns.map(({ name, question }) => ({ name: name.trim() || question.trim(), question: question.trim() || name.trim() }));
  const columns = typed.filter(({ name }) => name);
  const status = byId("grid-status");
  const fault = !columns.length ? "Type a question for a column." : new Set(columns.map(({ name }) => name)).size < columns.length && "Two columns have the same name.";
  if (fault) return Object.assign(status, { className: "notice bad", textContent: fault });
  const saved = await call(url("corrections")).catch(({ message }) => void Object.assign(status, { className: "notice bad", textContent: message }));
  if (!saved) return;
  corrections = new Map(saved.corrections.map((each) => [keyOf(each.path, each.question), each]));
  shown = { document: { name: "Document" }, columns, rows: [], sortedBy: null, direction: 1 };
  showRows();
  let notes = [];
  let drawing = null;
  const json = { under: design.under, columns: Object.fromEntries(columns.map(({ name, question }) => [name, question])) };
  const hasEnded = await runJob("grid", "extract", json, (event) => {
    notes = event.notes ?? notes;
    if (!event.row) return;
    shown.rows.push(event.row);
    drawing ??= requestAnimationFrame(() => showRows((drawing = null))); // kept rows come in a rush
  });
  if (hasEnded) status.textContent = [`${counted(shown.rows.length, "document")}.`, ...notes].join(" ");
  else if (status.className === "soft") status.textContent = "Stopped. Fill the table again to go on from here.";
};

for (const suffix of ["csv", "xlsx"]) {
  byId(`grid-${suffix}`).onclick = attempt(async () => {
    const cell = (row, column) => (correctionOf(row, column) === undefined ? row.cells[column.name] : { value: valueOf(row, column), citations: [] });
    const rows = sortedRows().map((row) => ({ path: row.path, cells: Object.fromEntries(shown.columns.map((column) => [column.name, cell(row, column)])) }));
    const response = await request(url("sheet"), { json: { columns: shown.columns.map(({ name }) => name), rows, suffix: `.${suffix}` } });
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `table.${suffix}` }).click();
    URL.revokeObjectURL(href);
  });
}

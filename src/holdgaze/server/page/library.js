// The lists of folders and files, with adding, removing and syncing.

import { change, indexing, settle, tell } from "./activity.js";
import { call, url } from "./api.js";
import { summarise } from "./conversation.js";
import { attempt, byId, choose, counted, element, fileName, folderOf, matches } from "./dom.js";
import { isUpload, isWebPage, label, library, refreshFiles, whereIs } from "./files.js";
import { me } from "./me.js";
import { upload } from "./uploads.js";
import { showSource } from "./viewer.js";

const LISTED_AT_ONCE = 300;
const REFRESH_MS = 5000; // the server indexes its folders' changes by itself
const STATUSES = {
  failed: ["Failed", "bad"],
  stale: ["Out of date", "bad"],
  partial: ["Partly read", "warn"],
  skipped: ["Skipped", "warn"],
  added: ["Indexed", "good"],
};
let listed = LISTED_AT_ONCE;
let drawn = "";
const refusals = new Map(); // by path: why it was not removed
const warningNotice = element("p.notice.bad", { role: "alert", hidden: true });
byId("outcomes").before(warningNotice);

library.addEventListener("change", () => {
  const { files, folders, upload_mib, fault, warning } = library;
  Object.assign(warningNotice, { hidden: !(fault || warning), textContent: fault || warning });
  if (fault) return;
  if (drawn === (drawn = JSON.stringify([files, folders]))) return;
  const passages = files.reduce((sum, file) => sum + file.passages, 0);
  byId("file-count").textContent = files.length || "";
  byId("tally").textContent = `${counted(files.length, "file")}, ${counted(passages, "passage")}`;
  byId("no-files").hidden = passages > 0;
  byId("filter").hidden = !files.length;
  byId("sync").hidden = !files.length && !folders.length;
  byId("library-hint").textContent = `Drop files or folders here. A file can be up to ${upload_mib} MiB.`;
  byId("folders").replaceChildren(...folders.map(folderRow));
  list();
});
setInterval(() => !document.hidden && !byId("library").hidden && refreshFiles(), REFRESH_MS);

/** What needs attention comes first. The focus stays on its file, or else at its place in the list. */
function list() {
  const wanted = byId("filter").value.trim();
  const rank = (file) => Object.keys(STATUSES).indexOf(file.status);
  const files = library.files
    .filter(({ path, status }) => !wanted || matches(`${whereIs(path)}/${fileName(path)} ${STATUSES[status][0]}`, wanted))
    .sort((one, other) => rank(one) - rank(other));
  const paths = new Set(library.files.map(({ path }) => path));
  const rows = files.slice(0, listed).map((file) => fileRow(file, paths));
  const more = files.length - rows.length;
  const onclick = () => list((listed += LISTED_AT_ONCE));
  if (more) rows.push(element("li", element("button.quiet", { onclick }, `Show more of the other ${more.toLocaleString("en")}`)));
  if (wanted && !files.length) rows.push(element("li.soft", "No file matches."));
  const focused = [...byId("files").children].findIndex((row) => row.contains(document.activeElement));
  const focusedPath = byId("files").children[focused]?.dataset.path;
  const { textContent: words } = document.activeElement;
  const { scrollTop } = byId("library");
  byId("files").replaceChildren(...rows);
  byId("library").scrollTop = scrollTop;
  if (focused < 0) return;
  const row = rows.find((each) => each.dataset.path === focusedPath) ?? rows[focused] ?? rows.at(-1);
  const buttons = [...(row?.querySelectorAll("button") ?? [])];
  (buttons.find(({ textContent }) => textContent === words) ?? buttons[0])?.focus({ preventScroll: true });
}

function fileRow({ path, status, passages, reason }, paths) {
  const [state, tone] = STATUSES[status];
  const name = fileName(path);
  const facts = [whereIs(path), passages && counted(passages, "passage")];
  const action = (words, handle) => element("button.quiet", { ariaLabel: `${words} ${name}`, onclick: attempt(handle) }, words);
  let isMember = false; // of an archive or a mail, which goes as a whole
  for (let above = folderOf(path); above; above = folderOf(above)) isMember ||= paths.has(above);
  const row = element(
    "li",
    element(
      "div",
      passages ? element("button.name.plain", { onclick: () => showSource({ path }) }, name) : element("p.name", name),
      element("p.soft", facts.filter(Boolean).join(" · ")),
      reason && element("p.soft", status === "stale" ? `Kept as last read. ${reason}` : reason),
      refusal(path),
    ),
    element(`span.badge.${tone}`, state),
    element("span.actions", passages > 0 && action("Summarise", () => summarise(path)), !isMember && (me.admin !== false || isUpload(path)) && action("Remove", () => removeFile(path))),
  );
  row.dataset.path = path;
  return row;
}

const refusal = (path) => refusals.has(path) && element("p.notice.bad", { role: "alert" }, refusals.get(path));

function folderRow({ path, exists }) {
  const inner = library.folders.filter((each) => each.path.startsWith(`${path}/`)).map((each) => `${fileName(each.path)}/`);
  const outer = path.startsWith(`${library.uploads}/`) ? { path: library.uploads } : library.folders.find((each) => path.startsWith(`${each.path}/`));
  const effect = outer
    ? `Its files stay on disk. They also stay in the index, as part of ${fileName(outer.path)}/, unless a .holdgazeignore there leaves them out.`
    : `Its files leave the index, and stay on disk.${inner.length ? ` So do those of ${inner.join(", ")}.` : ""}`;
  const own = library.files.filter((each) => each.path.startsWith(`${path}/`));
  const isOut = own.length > 0 && own.every(({ status }) => status === "stale");
  const trouble = exists ? isOut && "Can't be reached" : "Missing";
  return element(
    "li",
    element("div", element("p.name", `${fileName(path)}/`), element("p.soft", path), refusal(path)),
    element(trouble ? "span.badge.bad" : "span.badge", trouble || "Folder"),
    element("button.quiet", { ariaLabel: `Remove ${fileName(path)}/`, onclick: () => remove(path, effect) }, "Remove"),
  );
}

const removeFile = (path) =>
  remove(path, isUpload(path) ? "The uploaded copy is deleted." : `The next sync of its ${isWebPage(path) ? "site" : "folder"} brings it back. The file itself stays.`);

async function remove(path, effect) {
  const name = fileName(path);
  if (!(await choose(`Remove ${name}?`, element("p", effect), "Remove"))) return;
  change(`${name} was not removed.`, async () => {
    refusals.delete(path);
    const refuse = ({ message }) => void refusals.set(path, `It was not removed. ${message}`);
    const { files } = (await call(url("files", { path }), { method: "DELETE" }).catch(refuse)) ?? {};
    drawn = "";
    if (!files) return;
    const kept = files.filter(({ status }) => status !== "removed");
    if (!kept.length) return tell(`Removed ${name}.`, "good");
    tell(`${name} is no longer listed, but the index still has ${counted(kept.length, "file")} in it. ${kept[0].reason}`, "warn");
  });
}

function report(done, { files }) {
  const changed = files.filter(({ status }) => status !== "unchanged");
  const failed = changed.filter(({ status }) => status === "failed");
  const hasFailures = changed.some(({ status }) => ["failed", "stale"].includes(status));
  const counts = Object.entries(Object.groupBy(changed, (file) => file.status));
  const summary = counts.map(([status, own]) => `${own.length} ${{ partial: "partly read", stale: "out of date" }[status] ?? status}`);
  settle(done);
  for (const { path, reason } of failed) tell(`${label(path)}: ${reason}`, "bad", done);
  tell(`${done}${hasFailures ? ", with failures" : ""}: ${summary.join(", ") || "all is up to date"}.`, hasFailures ? "bad" : "good", done);
}

byId("sync").onclick = async ({ target }) => {
  if (target.ariaDisabled) return;
  target.ariaDisabled = "true";
  await change("The sync failed.", async () => report("Synced", await indexing("Syncing", call(url("sync"), { method: "POST" }))));
  target.ariaDisabled = null;
};
byId("add-folder").onclick = async () => {
  const field = element("input", { placeholder: "~/Documents/contracts", required: true, spellcheck: false });
  const contents = [
    element("label", "Its path, on the computer that runs holdgaze", field),
    element("p.soft", "Its files stay where they are, and their changes are followed."),
  ];
  if (!(await choose("Add a folder", contents, "Add"))) return;
  change(`${field.value} was not added.`, async () => {
    report("Added the folder", await indexing("Adding the folder", call(url("folders"), { json: { path: field.value } })));
  });
};
byId("filter").oninput = list;
byId("upload").onclick = () => byId("file-input").click();
byId("file-input").onchange = ({ target }) => {
  upload([...target.files].map((file) => ({ file, folder: "" })));
  target.value = "";
};

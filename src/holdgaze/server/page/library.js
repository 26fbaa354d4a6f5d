// The list of files, with uploading, removing and syncing.

import { call, url } from "./api.js";
import { byId, counted, element, fileName, notice } from "./dom.js";

const MOST_LISTED = 300;
const MOST_TOLD = 3;
const POLL_MS = 500;
const STATUSES = {
  failed: ["Failed", "bad"],
  partial: ["Partly read", "warn"],
  skipped: ["Skipped", "warn"],
  added: ["Indexed", "good"],
};
let library = { files: [] };
let work = Promise.resolve(); // changes take turns

const folderOf = (path) => path.slice(0, path.lastIndexOf("/"));
const tell = (text, tone) => byId("outcomes").append(notice(text, tone));

export async function refresh() {
  try {
    library = await call(url("files"));
  } catch (error) {
    return tell(error.message, "bad");
  }
  const { files, upload_mib } = library;
  const passages = files.reduce((sum, file) => sum + file.passages, 0);
  byId("file-count").textContent = files.length || "";
  byId("tally").textContent = `${counted(files.length, "file")}, ${counted(passages, "passage")}`;
  byId("no-files").hidden = passages > 0;
  byId("sync").hidden = byId("filter").hidden = !files.length;
  byId("library-hint").textContent =
    `Drop files here, of up to ${upload_mib} MiB each. To add a folder, run: holdgaze index FOLDER`;
  list();
}

/** What needs attention comes first. */
function list() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const rank = (file) => Object.keys(STATUSES).indexOf(file.status);
  const files = library.files
    .filter(({ path, status }) => `${path} ${STATUSES[status][0]}`.toLowerCase().includes(wanted))
    .sort((one, other) => rank(one) - rank(other));
  const rows = files.slice(0, MOST_LISTED).map(row);
  const more = files.length - rows.length;
  if (more) rows.push(element("li.soft", `${counted(more, "more file")}. Filter to find one.`));
  if (wanted && !files.length) rows.push(element("li.soft", "No file matches."));
  byId("files").replaceChildren(...rows);
}

function row({ path, status, passages, reason }) {
  const [label, tone] = STATUSES[status];
  const isUpload = folderOf(path) === library.uploads;
  const facts = [whereIs(path), passages && counted(passages, "passage")];
  const button = { ariaLabel: `Remove ${fileName(path)}`, onclick: () => remove(path, isUpload) };
  return element(
    "li",
    element(
      "div",
      element("p.name", fileName(path)),
      element("p.soft", facts.filter(Boolean).join(" · ")),
      reason && element("p.soft", reason),
    ),
    element(`span.badge.${tone}`, label),
    element("button.quiet", button, "Remove"),
  );
}

function showProgress(doing, done, total) {
  byId("activity").hidden = false;
  byId("doing").textContent = doing;
  if (total > 1) Object.assign(byId("progress"), { max: total, value: done });
  else byId("progress").removeAttribute("value");
}

function change(task) {
  work = work.then(async () => {
    byId("outcomes").replaceChildren();
    await task().catch((error) => tell(error.message, "bad"));
    await refresh();
    byId("activity").hidden = true;
  });
}

export const whereIs = (path) => (folderOf(path) === library?.uploads ? "Uploaded" : folderOf(path));

export function upload(files) {
  change(async () => {
    let indexed = 0;
    for (const [at, file] of files.entries()) {
      showProgress(`Adding ${file.name}…`, at, files.length);
      try {
        await put(file);
        indexed += 1;
      } catch (error) {
        tell(`${file.name}: ${error.message}`, "bad");
      }
      await refresh();
    }
    if (indexed) tell(`Added ${counted(indexed, "file")}.`, "good");
  });
}

async function put(file, replace = false) {
  if (file.size > library.upload_mib * 2 ** 20) throw new Error(`It is over ${library.upload_mib} MiB.`);
  try {
    const address = url(`files/${encodeURIComponent(file.name)}`, { replace });
    await call(address, { method: "PUT", body: file });
  } catch (error) {
    if (error.status !== 409 || !confirm(`Replace the ${file.name} that was uploaded before?`)) throw error;
    return put(file, true);
  }
}

function remove(path, isUpload) {
  const effect = isUpload
    ? "The uploaded copy is deleted."
    : "The file stays on disk, and a sync of its folder brings it back.";
  if (!confirm(`Remove ${fileName(path)}? ${effect}`)) return;
  change(async () => {
    showProgress(`Removing ${fileName(path)}…`);
    await call(url("files", { path }), { method: "DELETE" });
    tell(`Removed ${fileName(path)}.`, "good");
    byId("upload").focus();
  });
}

async function sync() {
  showProgress("Syncing…");
  let isRunning = true;
  const poll = setInterval(async () => {
    const now = (await call(url("sync")).catch(() => null))?.progress;
    if (isRunning && now?.total) showProgress(`${now.doing}: ${now.done} of ${now.total}`, now.done, now.total);
  }, POLL_MS);
  try {
    const { files } = await call(url("sync"), { method: "POST" });
    const counts = Object.entries(Object.groupBy(files, (file) => file.status));
    tell(`Synced: ${counts.map(([status, own]) => `${own.length} ${status}`).join(", ")}.`, "good");
    for (const { path, reason } of files.filter((file) => file.status === "failed").slice(0, MOST_TOLD))
      tell(`${fileName(path)}: ${reason}`, "bad");
  } finally {
    isRunning = false;
    clearInterval(poll);
  }
}

byId("filter").oninput = list;
byId("sync").onclick = () => change(sync);
byId("upload").onclick = () => byId("file-input").click();
byId("file-input").onchange = ({ target }) => {
  upload([...target.files]);
  target.value = "";
};

// Uploading files and dropped folders.

import { change, settle, showProgress, tell } from "./activity.js";
import { call, url } from "./api.js";
import { counted, element, fileName, interject } from "./dom.js";
import { isUpload, label, library, refreshFiles, whereIs } from "./files.js";

/** Each `{ file, folder }`, through all the folders that were dropped. Hidden ones are passed over. */
export async function dropped({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean); // gone after an await
  if (!entries.some((entry) => entry.isDirectory)) return [...files].map((file) => ({ file, folder: "" }));
  const found = [];
  const visit = async (entry, folder) => {
    if (entry.name.startsWith(".")) return;
    if (entry.isFile) return found.push({ file: await new Promise(entry.file.bind(entry)), folder });
    const reader = entry.createReader();
    for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
      for (const each of some) await visit(each, entry.fullPath.slice(1));
    }
  };
  for (const entry of entries) await visit(entry, "").catch(({ message }) => tell(`${entry.name}: ${message}`, "bad"));
  return found;
}

export function upload(batch) {
  return change("The upload failed.", async () => {
    const outcomes = [];
    await refreshFiles();
    for (const [at, { file, folder }] of batch.entries()) {
      showProgress(`Adding ${file.name} (${at + 1} of ${batch.length})…`, at, batch.length);
      const subject = `${folder}/${file.name}`;
      settle(subject);
      outcomes.push(await put(file, folder, subject).catch(({ message }) => tell(`${file.name} was not added. ${message}`, "bad", subject)));
      await refreshFiles();
    }
    for (const [outcome, own] of Object.entries(Object.groupBy(outcomes.filter(Boolean), (each) => each))) {
      tell(`${outcome} ${counted(own.length, "file")}.`, "good");
    }
  });
}

/** It gives the words for what it did. */
async function put(file, folder, subject) {
  if (file.size > library.upload_mib * 2 ** 20) throw new Error(`It is over ${library.upload_mib} MiB.`);
  const name = file.name.normalize();
  const isListed = (wanted) => library.files.some(({ path }) => path === wanted);
  const twin = library.files.find(({ path }) => !isUpload(path) && fileName(path).normalize() === name);
  if (twin && !folder && !isListed(`${library.uploads}/${name}`)) {
    const effect = element("p", `There is one in ${whereIs(twin.path)}. Citations will show which of them is meant.`);
    if (!(await interject(`Add a second ${name}?`, effect, "Add it too"))) return "Left out";
  }
  const send = (replace) => call(url(`files/${encodeURIComponent(name)}`, { replace, folder }), { method: "PUT", body: file });
  let outcome = "Added";
  const reply = await send(false).catch(async (error) => {
    if (error.status !== 409) throw error;
    const effect = element("p", "Another file of this name was uploaded before.");
    outcome = "Replaced";
    return (await interject(`Replace ${name}?`, effect, "Replace")) && send(true);
  });
  if (!reply) return "Kept the earlier version of";
  for (const { path, status, reason } of reply.files.filter((each) => each.reason)) {
    tell(`${label(path)}: ${reason}`, status === "failed" ? "bad" : "warn", subject);
  }
  return reply.files[0].status === "unchanged" && outcome === "Added" ? "Already had" : outcome;
}

// A citation in its whole file: on the drawn page, in the text, or at that moment of the recording.

import { call, openSession, url } from "./api.js";
import { element, fileName, notice } from "./dom.js";
import { drawnPages, player } from "./drawn.js";
import { isWebPage, place, whereIs } from "./files.js";
import { openSheet } from "./sheet.js";
import { documentText, marked } from "./text.js";

const BEFORE = 20; // passages that are loaded above the cited one

/** `source` is a citation, a hit, what a link's fragment holds of one, or only a `path`. */
export function showSource(source) {
  openSheet(place(source), whereIs(source.path), "Opening…", async (signal) => {
    await openSession(); // the server may have restarted
    const { path, id, rows } = source;
    const number = Number(/^[0-9a-f]+-(\d+)$/.exec(id)?.[1] ?? 0); // a track is no stored passage
    const start = Math.max(number - BEFORE, 0);
    const stretch = (from) => call(url("document", { path, start: from }), { signal });
    // A query's rows lie in many passages, and the first is shown.
    const quote = rows ? source.quote.split("\n")[0] : (source.quote ?? source.text);
    const file = await stretch(start).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    const asCited = (reason) => [notice(reason), source.text && element("p.passage", { dir: "auto" }, marked(source.text, source.quote))];
    if (!file) return asCited(`The file is no longer in the index.${source.text ? " This is what it said." : ""}`);

    const isTrack = source.frame_s != null;
    const holds = ({ text }) => !text || (rows ? quote.split(" | ").slice(0, 2) : [quote]).every((each) => text.includes(each));
    const cited = id && !isTrack ? file.passages.find((each) => each.id === id && holds(each)) : null;
    const isRecording = file.reader === "recording";
    const moved = id && !cited && !isRecording && file.passages.find((each) => each.text && holds(each));
    const passage = cited || moved || null;
    const isLost = id && !passage && !isRecording;
    const video = isRecording && !file.fault && player(source);
    const text = documentText(file, start, stretch, passage, source.quote ? quote : null, video?.seek);
    const download = { href: url("source", { path }), download: fileName(path) };
    const visit = { href: path + (passage?.page ? `#page=${passage.page}` : ""), target: "_blank", rel: "noreferrer" };
    return [
      ...(isLost ? asCited("The file has changed since it was cited. This is what it said.") : []),
      file.fault && notice(`${file.fault} This is its text as it was indexed.`),
      !file.fault && element("p.download", isWebPage(path) ? element("a", visit, `Open ${path}`) : element("a", download, `Download ${fileName(path)}`)),
      video?.frame,
      file.pages ? drawnPages(path, file.pages, passage, quote) : text,
      file.pages > 0 && passage?.text && element("p.passage", { dir: "auto" }, marked(passage.text, source.quote && quote)),
    ];
  });
}

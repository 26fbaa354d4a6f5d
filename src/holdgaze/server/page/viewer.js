// A citation in its file: the drawn page, the figure, or the video at that moment.

import { call, faultOf, openSession, url } from "./api.js";
import { element, fileName, notice, percent, place } from "./dom.js";
import { whereIs } from "./library.js";
import { openSheet } from "./sheet.js";

const SUBTITLES = /\.(srt|vtt|ass|ssa)$/i; // they have times, and nothing to play

/** `source` is a citation, a hit, or what a link's fragment holds of one. */
export function showSource(source) {
  openSheet(place(source), whereIs(source.path), "Opening…", async (signal) => {
    // A track is no stored passage, and a passage may have changed since it was cited.
    const stored = await call(url(`passages/${encodeURIComponent(source.id)}`), { signal }).catch(
      (error) => (error.status === 404 ? null : Promise.reject(error)),
    );
    await openSession(); // the server may have restarted
    // A query's rows lie in many passages, and the first is shown.
    if (source.rows) source = { ...source, quote: source.quote.split("\n")[0] };
    const cited = source.quote ?? source.text; // of a picture with no words, its name
    const holds = (text) => (source.rows ? cited.split(" | ") : [cited]).every((each) => text.includes(each));
    const isSame = stored?.path === source.path && (!stored.text || holds(stored.text));
    const passage = isSame ? stored : null;
    const isTimed = source.start_s != null && !SUBTITLES.test(source.path);
    const download = { href: url("source", { path: source.path }), download: "" };
    return [
      !passage && !isTimed && notice("The file has changed or gone since it was cited."),
      isTimed ? player(source) : passage && drawing(passage, source.quote),
      (passage ?? source).text && quoted(passage?.text ?? source.text, source.quote),
      (passage || isTimed) && element("p", element("a", download, `Download ${fileName(source.path)}`)),
    ];
  });
}

function quoted(text, quote) {
  const start = quote ? text.indexOf(quote) : -1;
  if (start < 0) return element("p.passage", { dir: "auto" }, text);
  const [before, after] = [text.slice(0, start), text.slice(start + quote.length)];
  return element("p.passage", { dir: "auto" }, before, element("mark", quote), after);
}

function drawing(passage, quote = passage.text) {
  if (!passage.is_drawn) {
    return passage.has_picture && picture(url(`passages/${passage.id}/picture`), "The figure", []);
  }
  // The server counts code points, and JavaScript counts UTF-16 units.
  const start = [...passage.text.slice(0, passage.text.indexOf(quote))].length;
  const end = start + [...quote].length;
  const own = passage.regions.filter((region) => region.start < end && region.end > start);
  const boxes = (own.length ? own : passage.regions).map((region) => region.box);
  const page = passage.page ?? 1;
  return picture(url("source/picture", { path: passage.path, page }), `Page ${page}`, boxes);
}

function picture(src, alt, boxes) {
  const marks = boxes.map(box);
  const image = element("img", { src, alt });
  const frame = element("figure.drawn", image, marks);
  image.onload = () => marks[0]?.scrollIntoView({ block: "nearest" });
  image.onerror = async () => frame.replaceWith(notice((await faultOf(src)) ?? "It can't be drawn."));
  return frame;
}

function box([left, top, right, bottom]) {
  const mark = element("span.box");
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) mark.style[side] = percent(share, 2);
  return mark;
}

function player({ path, start_s, frame_s, boxes }) {
  const seconds = frame_s ?? start_s;
  const shown = frame_s == null ? [] : (boxes ?? []);
  const marks = shown.map(box);
  const src = `${url("source", { path })}#t=${seconds}`;
  const video = element("video", { src, controls: true, playsInline: true, preload: "metadata" });
  const frame = element("figure.drawn", video, marks);
  // A track's box holds for its own frame alone.
  video.ontimeupdate = () => {
    for (const mark of marks) mark.hidden = Math.abs(video.currentTime - seconds) > 0.2;
  };
  // Browsers play fewer formats than we read.
  video.onerror = () =>
    frame.replaceWith(picture(url("source/picture", { path, seconds }), "The frame", shown));
  return frame;
}

// What the server draws or the browser plays, with boxes over it.

import { faultOf, openSession, url } from "./api.js";
import { element, notice, percent } from "./dom.js";

const ZOOMS = [1, 1.5, 2, 3, 4];
const LEGIBLE_PIXELS = 640; // across a page of ordinary print
const SIDES = [1600, 2400, 4000];
const ruler = element("canvas").getContext("2d");

/** The pages of a PDF or a picture, open at `passage`, with a box on each line of `quote`. */
export function drawnPages(path, count, passage, quote) {
  const viewport = element("div.pages", { tabIndex: 0, role: "group", ariaLabel: "The page" });
  const number = element("input", { type: "number", min: 1, max: count, ariaLabel: "Page" });
  const scale = element("span.soft", { role: "status" });
  const citedPage = passage ? (passage.page ?? 1) : null;
  const isNarrow = innerWidth < LEGIBLE_PIXELS;
  let [page, zoom] = [citedPage ?? 1, isNarrow && passage?.page ? 2 : 0];

  function show(nextPage = page, nextZoom = zoom) {
    page = Math.min(Math.max(Math.round(nextPage) || 1, 1), count);
    zoom = Math.min(Math.max(nextZoom, 0), ZOOMS.length - 1);
    const needed = 1.4 * ZOOMS[zoom] * Math.min(innerWidth, 800) * devicePixelRatio;
    const side = SIDES.find((each) => each >= needed) ?? SIDES.at(-1);
    const boxes = page === citedPage ? boxesOf(passage, quote) : [];
    const frame = picture(url("source/picture", { path, page, side }), `Page ${page}`, boxes);
    frame.style.width = percent(ZOOMS[zoom]);
    viewport.replaceChildren(frame);
    number.value = page;
    scale.textContent = percent(ZOOMS[zoom]);
  }
  const button = (ariaLabel, sign, onclick) => element("button.quiet", { ariaLabel, title: ariaLabel, onclick }, sign);
  number.onchange = () => show(number.valueAsNumber);
  viewport.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !zoom) show(page + step); // when zoomed, they scroll
  };
  show();
  const turning = [button("Previous page", "‹", () => show(page - 1)), number, element("span.soft", `of ${count}`), button("Next page", "›", () => show(page + 1))];
  const zooming = [button("Zoom out", "−", () => show(page, zoom - 1)), scale, button("Zoom in", "+", () => show(page, zoom + 1))];
  return element("div.stack", element("div.tools", count > 1 && turning, element("span.gap"), zooming), viewport);
}

function boxesOf({ text, regions }, quote) {
  // The server counts code points, and JavaScript counts UTF-16 units.
  const letters = [...text];
  const start = [...text.slice(0, Math.max(text.indexOf(quote), 0))].length;
  const end = text.includes(quote) ? start + [...quote].length : letters.length;
  const own = regions.filter((region) => region.start < end && region.end > start);
  const width = (from, to) => ruler.measureText(letters.slice(from, to).join("")).width;
  return (own.length ? own : regions).map(({ start: first, end: last, box: [left, top, right, bottom] }) => {
    const line = letters.slice(first, last).join("");
    const isOneLine = right - left > 4 * (bottom - top) && !/\n| \| |[\u0590-\u08ff]/.test(line);
    if (!own.length || !isOneLine) return [left, top, right, bottom];
    // A quote may begin or end inside a line. Where, is judged by the widths of the letters.
    const at = (place) => left + ((right - left) * width(first, place)) / width(first, last);
    return [at(Math.max(start, first)), top, at(Math.min(end, last)), bottom];
  });
}

function picture(src, alt, boxes) {
  const marks = boxes.map(box);
  const image = element("img", { src, alt });
  const frame = element("figure.drawn", image, marks);
  image.onload = () => marks[0]?.scrollIntoView({ block: "nearest", inline: "start" });
  image.onerror = async () => {
    image.onerror = async () => frame.replaceWith(notice((await faultOf(src)) ?? "It can't be drawn."));
    await openSession().catch(() => null); // a restart of the server ends the last one
    image.src = src;
  };
  return frame;
}

function box([left, top, right, bottom]) {
  const mark = element("span.box");
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) mark.style[side] = percent(share, 2);
  return mark;
}

export function player({ path, start_s, frame_s, boxes }) {
  const seconds = frame_s ?? start_s ?? 0;
  const shown = frame_s == null ? [] : (boxes ?? []);
  const marks = shown.map(box);
  const src = `${url("source", { path })}#t=${seconds}`;
  const video = element("video", { src, controls: true, playsInline: true, preload: "metadata" });
  const frame = element("div.player", element("figure.drawn", video, marks));
  // A track's box holds for its own frame alone.
  video.ontimeupdate = () => {
    for (const mark of marks) mark.hidden = Math.abs(video.currentTime - seconds) > 0.2;
  };
  // Browsers play fewer formats than we read.
  const still = (at, own) => frame.replaceChildren(picture(url("source/picture", { path, seconds: at }), "The frame", own));
  video.onerror = () => still(seconds, shown);
  return { frame, seek: (at) => (video.error ? still(at, []) : (video.currentTime = at)) };
}

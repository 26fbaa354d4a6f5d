// The conversation, and the box that questions and photos go into.

import { answerParts } from "./answer.js";
import { events, url } from "./api.js";
import { byId, element, notice } from "./dom.js";
import { closeSheet } from "./sheet.js";

const MOST_PHOTOS = 8;
const TURNS_SENT = 4;
const field = byId("question");
let photos = []; // they stay for follow-ups, until they are taken away
let history = [];
let running = null;

const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export const isPhoto = (file) => file.type.startsWith("image/") || /\.hei[cf]$/i.test(file.name);

/** New photos take the place of those that have been asked about. */
export async function attach(files) {
  const added = await Promise.all(files.map(async (file) => ({ name: file.name, src: await dataUrl(file) })));
  setPhotos([...photos.filter((photo) => !photo.wasSent), ...added].slice(0, MOST_PHOTOS));
}

function setPhotos(next) {
  photos = next;
  const items = photos.map((photo) => {
    const onclick = () => setPhotos(photos.filter((each) => each !== photo));
    const remove = element("button", { type: "button", ariaLabel: `Remove ${photo.name}`, onclick }, "×");
    return element("li", preview(photo), remove);
  });
  byId("photos").replaceChildren(...items);
  field.placeholder = photos.length ? "Ask about the photo" : "Ask a question";
  field.focus();
}

const preview = ({ src, name }) => element("img", { src, alt: name });

function setRunning(controller) {
  running = controller;
  byId("send").hidden = Boolean(running);
  byId("stop").hidden = !running;
  if (byId("composer").contains(document.activeElement)) field.focus();
}

async function ask(question) {
  const images = photos.map((photo) => photo.src);
  const text = element("p.answer", { dir: "auto" });
  const waiting = element("p.waiting", "Searching your files…");
  const body = element("div.reply", { ariaLive: "polite" }, text, waiting);
  const asked = element("div.asked", photos.map(preview), element("p", { dir: "auto" }, question));
  const turn = element("article.turn", asked, body);
  for (const photo of photos) photo.wasSent = true;
  byId("welcome").hidden = true;
  byId("new-chat").hidden = false;
  byId("turns").append(turn);
  turn.scrollIntoView();
  setRunning(new AbortController());
  try {
    const json = { question, images, history: history.slice(-TURNS_SENT), stream: true };
    for await (const event of events(url("ask"), { json, signal: running.signal })) {
      if (event.step) text.before(element("p.soft", `Searched the ${event.step.where} for “${event.step.query}”`));
      if (event.searched) waiting.textContent = "Reading, and checking each sentence…";
      if (event.searched && event.searched !== question) {
        text.before(element("p.soft", `Searched for “${event.searched}”`));
      }
      if (event.text) text.append(event.text);
      if (event.answer) {
        const { answer } = event;
        text.replaceWith(...answerParts(answer, images));
        history.push({ question: answer.question, answer: answer.abstained ? "" : answer.answer });
      }
    }
  } catch (error) {
    const wasStopped = error.name === "AbortError";
    body.append(wasStopped ? element("p.soft", "Stopped.") : notice(error.message, "bad"));
    if (!wasStopped) field.value ||= question;
  } finally {
    waiting.remove();
    setRunning(null);
    turn.scrollIntoView({ block: "nearest" });
  }
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const question = field.value.trim() || (photos.some((photo) => !photo.wasSent) && "What is this?");
  if (!question || running) return;
  field.value = "";
  ask(question);
};
field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
byId("stop").onclick = () => running?.abort();
byId("attach").onclick = () => byId("photo-input").click();
byId("photo-input").onchange = ({ target }) => attach([...target.files]).then(() => (target.value = ""));
byId("new-chat").onclick = () => {
  running?.abort();
  closeSheet();
  history = [];
  byId("turns").replaceChildren();
  byId("welcome").hidden = false;
  byId("new-chat").hidden = true;
  location.hash = "ask";
  setPhotos([]);
};

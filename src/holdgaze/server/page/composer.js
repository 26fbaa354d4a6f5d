// The box that questions and photos go into.

import { call, url } from "./api.js";
import { ask, running } from "./conversation.js";
import { attempt, byId, dataUrl, element } from "./dom.js";
import { kept } from "./kept.js";

const MOST_PHOTOS = 8;
const MOST_CHARACTERS = 8000;
const PHOTO_SIDE = 2048;
const draft = kept(sessionStorage, "draft");
const field = byId("question");
let photos = [];
let isSending = false;

export const isPhoto = (file) => file.type.startsWith("image/") || /\.hei[cf]$/i.test(file.name);

const say = (fault) => Object.assign(byId("composer-fault"), { hidden: !fault, textContent: fault });

export async function attach(files) {
  const taken = files.slice(0, MOST_PHOTOS - photos.length);
  const faults = [];
  if (taken.length < files.length) {
    const others = files.slice(taken.length).map(({ name }) => name);
    faults.push(`A question takes up to ${MOST_PHOTOS} photos. Left out: ${others.join(", ")}.`);
  }
  for (const file of taken) {
    const src = await asJpeg(file).catch(({ message }) => void faults.push(`${file.name}: ${message}`));
    if (src) setPhotos([...photos, { name: file.name, src }]);
  }
  say(faults.join(" "));
}

/** Small enough that eight fit in a request. The server converts what the browser can't, such as HEIC. */
async function asJpeg(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return (await call(url("preview"), { json: { image: await dataUrl(file) } })).image;
  const scale = Math.min(PHOTO_SIDE / Math.max(bitmap.width, bitmap.height), 1);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const context = element("canvas", { width, height }).getContext("2d");
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  return context.canvas.toDataURL("image/jpeg", 0.95);
}

function setPhotos(next) {
  photos = next;
  const items = photos.map((photo) => {
    const onclick = () => setPhotos(photos.filter((each) => each !== photo));
    const remove = element("button", { type: "button", ariaLabel: `Remove ${photo.name}`, onclick }, "×");
    return element("li", element("img", { src: photo.src, alt: photo.name }), remove);
  });
  byId("photos").replaceChildren(...items);
  field.placeholder = photos.length ? "Ask about the photo" : "Ask a question";
  field.focus();
}

function setQuestion(text) {
  draft.set((field.value = text));
}

function excess() {
  const over = [...field.value].length - MOST_CHARACTERS;
  const limit = MOST_CHARACTERS.toLocaleString("en");
  return over > 0 ? `That is ${over.toLocaleString("en")} over the limit of ${limit} characters. Shorten it.` : "";
}

byId("composer").onsubmit = async (event) => {
  event.preventDefault();
  const typed = field.value;
  const question = typed.trim() || (photos.length > 0 && "What is this?");
  if (!question || isSending || running() || excess()) return;
  isSending = true;
  try {
    await ask(question, photos.map((photo) => photo.src));
    setQuestion(field.value.startsWith(typed) ? field.value.slice(typed.length) : field.value);
    setPhotos([]);
    say("");
  } catch (error) {
    say(`Your question was not sent. ${error.message}`);
  }
  isSending = false;
};
field.value = draft.get() ?? "";
field.oninput = () => {
  draft.set(field.value);
  say(excess());
};
field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
byId("stop").onclick = attempt(async () => {
  const { turn } = running();
  field.focus();
  await call(url(`turns/${turn.id}/stop`), { method: "POST" });
  if (!turn.answer) setQuestion(field.value || turn.question);
});
addEventListener("retry", ({ detail }) => {
  if (field.value === detail) setQuestion(""); // which Stop had put back
  field.focus();
});
addEventListener("reconnect", () => say(excess()));
byId("attach").onclick = () => byId("photo-input").click();
byId("photo-input").onchange = ({ target }) => attach([...target.files]).then(() => (target.value = ""));

// Elements are built from nodes and strings, never from HTML, so users' text stays text.

const TOAST_MS = 4000;
let toastEnd = null;

export const byId = (id) => document.getElementById(id);

/** `element("p.soft", { title }, "text", child)`. Children that are null or false are left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  if (classes.length) made.classList.add(...classes);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

export const notice = (text, tone = "warn") => element(`p.notice.${tone}`, text);
export const fileName = (path) => /[^/]*\/?$/.exec(path)[0]; // a web page's may end in a slash
export const folderOf = (path) => path.slice(0, Math.max(path.length - fileName(path).length - 1, 0));
export const inTheQueue = (place) => `Waiting: number ${place} in the queue…`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Whether `text` has each word of `typed`, whatever their case, accents and order. */
export function matches(text, typed) {
  const folded = fold(text);
  return fold(typed).split(/\s+/).every((word) => folded.includes(word));
}

export const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export function toast(text) {
  clearTimeout(toastEnd);
  byId("toast").textContent = text;
  toastEnd = setTimeout(() => (byId("toast").textContent = ""), TOAST_MS);
}

/** A handler whose failure is shown. */
export const attempt = (action) => (event) => Promise.resolve(event).then(action).catch(({ message }) => toast(message));

export async function copy(text) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else {
    // Over plain HTTP on another machine, there is only the older way.
    const field = document.body.appendChild(element("textarea", { value: text }));
    field.select();
    document.execCommand("copy");
    field.remove();
  }
  toast("Copied.");
}

/** A question in a dialog. It gives the choice that was taken, or "" for Cancel. Enter takes the first. */
export function choose(title, contents, ...choices) {
  const { dialog, choice } = question(title, contents, choices);
  dialog.showModal();
  return choice;
}

/** As `choose`, for a question that comes unasked. It leaves the focus alone, so no key meant for elsewhere answers it. */
export function interject(title, contents, ...choices) {
  const { dialog, choice } = question(title, contents, choices);
  const focused = document.activeElement;
  dialog.addEventListener("keydown", ({ key }) => key === "Escape" && dialog.close());
  dialog.classList.add("unasked");
  dialog.open = true; // `show` would take the focus
  dialog.querySelector("h2").role = "alert";
  return choice.finally(() => focused.focus());
}

function question(title, contents, choices) {
  const buttons = choices.map((value, at) => element(at ? "button" : "button.primary", { value }, value));
  const cancel = element("button.quiet", { value: "", formNoValidate: true }, "Cancel");
  const form = element("form", { method: "dialog" }, element("h2", title), contents, element("div.choices", buttons, cancel));
  const dialog = document.body.appendChild(element("dialog.card.question", { ariaLabel: title }, form));
  const choice = new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
  return { dialog, choice };
}

/** Rows of cells, the first being the header. It scrolls sideways by itself. */
export function table([header, ...rows]) {
  const row = (cells, tag) => element("tr", cells.map((cell) => element(tag, { dir: "auto" }, cell)));
  const head = element("thead", element("tr", header.map((name) => element(name ? "th" : "td", name))));
  return scrolling(element("table", head, element("tbody", rows.map((cells) => row(cells, "td")))));
}

export const scrolling = (content) => element("div.scrolling", { tabIndex: 0 }, content);

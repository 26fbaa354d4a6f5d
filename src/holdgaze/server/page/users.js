// The admin's list of users: adding one, their scope, a new key, and removing them.

import { call, url } from "./api.js";
import { byId, choose, copy, element, notice } from "./dom.js";
import { label, refreshFiles } from "./files.js";
import { refreshMe } from "./me.js";
import { placePicker } from "./scope.js";

const address = (name, rest = "") => url(`users/${encodeURIComponent(name)}${rest}`);
const say = (fault) => Object.assign(byId("users-fault"), { hidden: !fault, textContent: fault });

export async function refreshUsers() {
  try {
    const [{ users }] = await Promise.all([call(url("users")), refreshFiles()]);
    const focused = document.activeElement.ariaLabel;
    byId("user-list").replaceChildren(...users.map(row));
    [...byId("user-list").querySelectorAll("button")].find(({ ariaLabel }) => ariaLabel === focused)?.focus();
    say("");
  } catch ({ message }) {
    say(message);
  }
}

function row(user) {
  const { name, under, where, admin } = user;
  const folders = under.map(label).join(", ") || "All folders";
  const scope = admin ? "Admin: reads everything, and manages users" : [folders, ...where].join(" · ");
  const action = (words, ariaLabel, handle) => {
    const onclick = () => handle(user).then(refreshUsers, ({ message }) => say(message));
    return element("button.quiet", { ariaLabel: `${ariaLabel} ${name}`, onclick }, words);
  };
  return element(
    "li",
    element("div", element("p.name", { dir: "auto" }, name), element("p.soft", scope)),
    action("Change", "Change the scope of", edit),
    action("New key", "New key for", replaceKey),
    action("Remove", "Remove", remove),
  );
}

/** With no `user`, it adds one. A refusal opens the form again, as it was filled in. */
async function edit(user) {
  const chosen = new Set(user?.under);
  const name = element("input", { required: true, maxLength: 64, autocomplete: "off", spellcheck: false });
  const kinds = { chosen: "Only the folders and files below", all: "All folders, but not others' uploads", admin: "Everything, as an admin" };
  const kind = element("select", Object.entries(kinds).map(([value, words]) => element("option", { value }, words)));
  const where = element("textarea", { rows: 1, value: user?.where.join("\n") ?? "", placeholder: "type=pdf", spellcheck: false });
  const picker = element("div.stack", placePicker(chosen));
  const filters = element("label", "Filters, one on each line", where);
  kind.value = user?.admin ? "admin" : user && !user.under.length ? "all" : "chosen";
  kind.onchange = () => ([picker.hidden, filters.hidden] = [kind.value !== "chosen", kind.value === "admin"]);
  kind.onchange();
  const fields = [!user && element("label", "Name", name), element("label", "May read", kind), picker, filters];

  const save = () => {
    const admin = kind.value === "admin";
    if (kind.value === "chosen" && !chosen.size) throw new Error("Choose at least one folder or file.");
    const json = { admin, under: picker.hidden ? [] : [...chosen], where: admin ? [] : where.value.split("\n").filter((line) => line.trim()) };
    return user ? call(address(user.name), { method: "PUT", json }) : call(url("users"), { json: { ...json, name: name.value } }).then(showKey);
  };
  for (let fault = null; await choose(user ? `The scope of ${user.name}` : "Add a user", [fault, fields], user ? "Save" : "Add"); ) {
    try {
      return await save();
    } catch ({ message }) {
      fault = Object.assign(notice(message, "bad"), { role: "alert" });
    }
  }
}

async function showKey({ name, key }) {
  const field = element("input", { value: key, readOnly: true, ariaLabel: "The key", onfocus: () => field.select() });
  const contents = [element("p", "Pass it on now. It can't be shown again."), field];
  if (await choose(`The key of ${name}`, contents, "Copy")) await copy(key);
}

async function replaceKey({ name }) {
  const effect = element("p", "The old key stops working at once. Their conversations and uploads stay theirs.");
  if (await choose(`Replace the key of ${name}?`, effect, "Replace")) await showKey(await call(address(name, "/key"), { method: "POST" }));
}

async function remove({ name }) {
  const effect = element("p", "They are shut out at once, and nobody can open their conversations. Their uploads stay in the library.");
  if (await choose(`Remove ${name}?`, effect, "Remove")) await call(address(name), { method: "DELETE" });
}

byId("add-user").onclick = () => edit().then(refreshMe).then(refreshUsers);

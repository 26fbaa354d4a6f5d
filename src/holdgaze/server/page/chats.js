// The list of saved conversations.

import { call, url } from "./api.js";
import { byId, counted, element } from "./dom.js";

export async function refreshChats() {
  const list = byId("chat-list");
  try {
    const { conversations, marked } = await call(url("conversations"));
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
    list.replaceChildren(...conversations.map(row));
    if (!conversations.length) list.append(element("li.soft", "Your conversations are kept here."));
    [...list.querySelectorAll("a")].find(({ hash }) => hash === focused)?.focus();
    byId("marks").hidden = !marked;
    byId("marks").firstElementChild.textContent = `Export ${counted(marked, "marked answer")}`;
  } catch (error) {
    if (!error.isOffline) list.replaceChildren(element("li.notice.bad", error.message));
  }
}
addEventListener("reconnect", refreshChats);

function row({ id, title, updated }) {
  const href = `#chat/${id}`;
  const day = new Date(1000 * updated).toLocaleDateString(undefined, { dateStyle: "medium" });
  const link = { href, title, ariaCurrent: location.hash === href ? "true" : null };
  return element("li", element("a", link, element("span.name", { dir: "auto" }, title), element("span.soft", day)));
}

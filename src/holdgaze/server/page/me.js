// Who is signed in. When their rights change, the page starts afresh, with nothing from before.

import { call, url } from "./api.js";
import { byId } from "./dom.js";
import { keepFor } from "./kept.js";

const POLL_MS = 3000;
export const me = {};
const rightsOf = ({ id, under, where, admin }) => JSON.stringify([id, under, where, admin]);

export async function refreshMe() {
  const now = await call(url("me")).catch(({ status }) => void (status === 403 && me.id && location.reload()));
  if (!now) return;
  if (("id" in me && rightsOf(me) !== rightsOf(now)) || !keepFor(now.id)) return location.reload();
  Object.assign(me, now);
  document.body.classList.toggle("member", !me.admin);
  byId("who").textContent = me.id && me.name;
  byId("users-link").hidden = !(me.admin && me.has_team);
}

const poll = () => me.id && !document.hidden && refreshMe();
setInterval(poll, POLL_MS);
addEventListener("visibilitychange", poll);
addEventListener("reconnect", refreshMe);

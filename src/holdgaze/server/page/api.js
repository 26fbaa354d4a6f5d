// Calls to the server. If it wants its token or key, the user is asked once and the call goes on.

import { byId } from "./dom.js";
import { forgetAll, kept, leave } from "./kept.js";

const storedKey = kept(localStorage, "key");
const storedUser = kept(localStorage, "user"); // empty for the server's owner
const UNREACHABLE = "The server can't be reached.";
const NO_SERVER = [502, 504]; // a proxy's word for the same
const RETRY_MS = 2000;
const SIGN_OUT_MS = 3000;
let signingIn = null;
let watching = null;

const authorization = (key = storedKey.get()) => (key ? { Authorization: `Bearer ${key}` } : {});

export const url = (path, query) => `api/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;

/** `fetch`, with one notice for as long as the server is away. "reconnect" is fired on its return. */
async function reach(address, options) {
  const response = await fetch(address, options).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  if (response && !NO_SERVER.includes(response.status)) return response;
  byId("offline").hidden = false;
  watching ??= setInterval(async () => {
    if (!(await fetch("health").catch(() => null))?.ok || !watching) return;
    watching = clearInterval(watching) ?? null;
    byId("offline").hidden = true;
    await openSession().catch(() => null);
    dispatchEvent(new Event("reconnect"));
  }, RETRY_MS);
  throw Object.assign(new Error(UNREACHABLE), { isOffline: true });
}

/** Keep `key` if the server takes it. The cookie that this gets lets images and videos load, until a restart. */
export async function openSession(key = storedKey.get()) {
  if (!key || /[^ -ÿ]/.test(key)) return false; // which no header can carry
  const { ok } = await reach("session", { method: "POST", headers: authorization(key) });
  if (ok) storedKey.set(key);
  return ok;
}

const closeSession = () => fetch("session", { method: "DELETE", signal: AbortSignal.timeout(SIGN_OUT_MS) }).catch(() => null);

/** Take a link's token out of the address, and tell whether the server took it. */
export async function signInByLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", location.pathname);
  return openSession(token).catch(() => false);
}

export async function startSession() {
  if (!(await signInByLink())) await openSession().catch(() => null);
  if (!storedKey.get()) await closeSession(); // the server may have been out of reach at Sign out
  byId("sign-out").hidden = !storedKey.get();
}

function signIn(refusal) {
  const dialog = byId("key-dialog");
  signingIn ??= new Promise((resolve) => {
    const wantsToken = refusal.headers.get("WWW-Authenticate")?.includes("token");
    byId("key-title").textContent = `This server needs its ${wantsToken ? "token" : "API key"}`;
    byId("key").ariaLabel = wantsToken ? "Token" : "API key";
    byId("token-hint").hidden = !wantsToken;
    byId("key-hint").hidden = wantsToken;
    dialog.onclose = () => signingIn && dialog.showModal();
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      const fault = await openSession(byId("key").value.trim()).then(
        (isRight) => !isRight && `That ${wantsToken ? "token" : "key"} was not accepted.`,
        (error) => error.message,
      );
      Object.assign(byId("key-fault"), { hidden: !fault, textContent: fault });
      if (fault) return;
      byId("key").value = "";
      byId("sign-out").hidden = false;
      signingIn = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

byId("sign-out").onclick = async () => {
  forgetAll();
  await closeSession();
  leave();
};
// Another tab has signed in or out, perhaps while this one was kept for the Back button.
addEventListener("storage", ({ key, newValue }) => key === storedKey.name && (newValue ? location.reload() : leave()));
addEventListener("pageshow", ({ persisted }) => persisted && !storedKey.get() && !storedUser.get() && leave());

export async function request(address, { json, ...options } = {}) {
  const typed = json && { method: "POST", body: JSON.stringify(json) };
  const headers = { ...authorization(), ...(json && { "Content-Type": "application/json" }) };
  const response = await reach(address, { ...typed, ...options, headers });
  if (response.status === 401 && storedUser.get()) return new Promise(leave); // removed, or their key replaced
  if (response.status === 401) return signIn(response).then(() => request(address, { json, ...options }));
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const unexplained =
    response.status === 413 ? "It is larger than the proxy lets through." : `The server answered ${response.status}.`;
  throw Object.assign(new Error(body?.error?.message ?? unexplained), { status: response.status });
}

export const call = async (address, options) => (await request(address, options)).json();

export async function* events(address, options) {
  const response = await request(address, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Why a picture that the server would not give is missing. */
export const faultOf = (address) => request(address).then(() => null, (error) => error.message);

// Calls to the server. If it wants a key, the user is asked once and the call goes on.

import { byId } from "./dom.js";

const KEY = `holdgaze-key ${location.pathname}`;
const UNREACHABLE = "The server can't be reached.";
const NO_SERVER = [502, 504]; // a proxy's word for the same
const RETRY_MS = 2000;
let signingIn = null;
let watching = null;

const authorization = (key = localStorage.getItem(KEY)) => (key ? { Authorization: `Bearer ${key}` } : {});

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

/** The cookie that this gets lets images and videos load. A restart of the server ends it. */
export async function openSession(key) {
  byId("sign-out").hidden = !localStorage.getItem(KEY);
  return (await reach("session", { method: "POST", headers: authorization(key) })).ok;
}

function signIn() {
  const dialog = byId("key-dialog");
  signingIn ??= new Promise((resolve) => {
    dialog.onclose = () => signingIn && dialog.showModal();
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      const key = byId("key").value.trim();
      const refusal = "That key was not accepted.";
      const fault = /[^ -ÿ]/.test(key) // which no header can carry
        ? refusal
        : await openSession(key).then((isRight) => !isRight && refusal, (error) => error.message);
      Object.assign(byId("key-fault"), { hidden: !fault, textContent: fault });
      if (fault) return;
      localStorage.setItem(KEY, key);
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
  await reach("session", { method: "DELETE", headers: authorization() }).catch(() => null);
  localStorage.removeItem(KEY);
  location.reload();
};
addEventListener("storage", ({ key }) => key === KEY && location.reload()); // in another tab

export async function request(address, { json, ...options } = {}) {
  const typed = json && { method: "POST", body: JSON.stringify(json) };
  const headers = { ...authorization(), ...(json && { "Content-Type": "application/json" }) };
  const response = await reach(address, { ...typed, ...options, headers });
  if (response.status === 401) return signIn().then(() => request(address, { json, ...options }));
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

// Calls to the server. If it wants a key, the user is asked once and the call goes on.

import { byId } from "./dom.js";

const KEY = "holdgaze-key";
let signingIn = null;

const authorization = (key = sessionStorage.getItem(KEY)) =>
  key ? { Authorization: `Bearer ${key}` } : {};

export const url = (path, query) => `api/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;

/** The cookie that this gets lets images and videos load. A restart of the server ends it. */
export async function openSession(key) {
  const response = await fetch("session", { method: "POST", headers: authorization(key) });
  return response.ok;
}

function signIn() {
  const dialog = byId("key-dialog");
  signingIn ??= new Promise((resolve) => {
    dialog.onclose = () => signingIn && dialog.showModal();
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      const key = byId("key").value.trim();
      const isRight = await openSession(key).catch(() => false);
      byId("key-fault").hidden = isRight;
      if (!isRight) return;
      sessionStorage.setItem(KEY, key);
      signingIn = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

async function request(address, { json, ...options } = {}) {
  const typed = json && { method: "POST", body: JSON.stringify(json) };
  const headers = { ...authorization(), ...(json && { "Content-Type": "application/json" }) };
  const response = await fetch(address, { ...typed, ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server can't be reached.");
  });
  if (response.status === 401) return signIn().then(() => request(address, { json, ...options }));
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const call = async (address, options) => (await request(address, options)).json();

export async function* events(address, options) {
  const response = await request(address, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}

/** Why a picture that the server would not give is missing. */
export const faultOf = (address) => request(address).then(() => null, (error) => error.message);

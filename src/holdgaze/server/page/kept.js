// All that the page keeps in the browser goes through here, so that Sign out can forget all of it.

const PREFIX = "holdgaze-";
const SUFFIX = ` ${location.pathname}`; // a proxy may put several servers on one origin

export let isSignedOut = false;

/** One text in `localStorage` or `sessionStorage`. */
export function kept(storage, what) {
  const name = `${PREFIX}${what}${SUFFIX}`;
  return { name, get: () => storage.getItem(name), set: (text) => isSignedOut || storage.setItem(name, text) };
}

function empty(storage) {
  for (const name of Object.keys(storage)) if (name.startsWith(PREFIX) && name.endsWith(SUFFIX)) storage.removeItem(name);
}

/** Hide the page and empty its storage. Work that is still under way can keep nothing more. */
export function forgetAll() {
  isSignedOut = true;
  document.body.hidden = true;
  document.title = "holdgaze";
  [localStorage, sessionStorage].forEach(empty);
}

/** Start afresh, at an address that names no conversation, query or file. */
export function leave() {
  forgetAll();
  location.replace(location.pathname);
}

/** Note whose page this is. If what is kept was another user's, it goes, and this gives false. */
export function keepFor(id) {
  const users = [localStorage, sessionStorage].map((storage) => kept(storage, "user"));
  const isAnothers = users.some((user) => ![null, id].includes(user.get()));
  const key = kept(localStorage, "key").get();
  if (isAnothers) [localStorage, sessionStorage].forEach(empty);
  if (key) kept(localStorage, "key").set(key);
  for (const user of users) user.set(id);
  return !isAnothers;
}

// A tab that was closed or asleep at Sign out has not heard of it. A proxy's user has no key.
if (!kept(localStorage, "key").get() && !kept(localStorage, "user").get()) [localStorage, sessionStorage].forEach(empty);

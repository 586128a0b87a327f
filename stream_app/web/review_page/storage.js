// What this browser keeps across a reload. Where it keeps nothing, as in some private windows, memory does.

const PREFIX = "metacan-review/";
const inMemory = new Map();

/** Whether all that is stored would outlast a reload. */
export function isDurable(prefix) {
  return ![...inMemory.keys()].some((key) => key.startsWith(prefix));
}

export function stored(key, area = "localStorage") {
  try {
    return inMemory.get(key) ?? JSON.parse(window[area].getItem(PREFIX + key));
  } catch {
    return null;
  }
}

/** Null removes the key. */
export function store(key, value, area = "localStorage") {
  inMemory.delete(key);
  try {
    window[area].removeItem(PREFIX + key); // An older value must not outlast a write that fails.
    if (value !== null) window[area].setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    if (value !== null) inMemory.set(key, value);
  }
}

export function keysUnder(prefix) {
  let keys = [];
  try {
    keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + prefix));
  } catch {
    // Only memory has any.
  }
  const own = [...inMemory.keys()].filter((key) => key.startsWith(prefix));
  return [...keys.map((key) => key.slice(PREFIX.length)), ...own];
}

/** Keeps the page's own files for `offline.js`. A browser allows that only over HTTPS, or on localhost. */
export async function keepPage() {
  if (!navigator.serviceWorker) return;
  const rules = { createScriptURL: () => "review/offline.js" };
  const policy = window.trustedTypes?.createPolicy("offline", rules) ?? rules;
  await navigator.serviceWorker.register(policy.createScriptURL(""), { scope: "review" });
  const files = performance.getEntriesByType("resource").map((entry) => entry.name);
  await (await caches.open(PREFIX)).addAll(new Set(["review", ...files.filter((url) => !url.includes("/api/"))]));
}

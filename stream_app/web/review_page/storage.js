// What the page keeps across a reload: JSON values, and its own files.

import { itemKeys, readItem, writeItem } from "./web-storage.js";

const PREFIX = `metacan${location.pathname}/`; // A proxy can serve several deployments on one host.

export function stored(key, area = "localStorage") {
  return readItem(area, PREFIX + key, JSON.parse);
}

/** Null removes the key. */
export function store(key, value, area = "localStorage") {
  writeItem(area, PREFIX + key, null); // An older value must not survive a write that fails.
  if (value !== null) writeItem(area, PREFIX + key, JSON.stringify(value));
}

export function keysUnder(prefix) {
  const keys = itemKeys("localStorage");
  return keys.filter((key) => key.startsWith(PREFIX + prefix)).map((key) => key.slice(PREFIX.length));
}

/** Caches the page's own files for `offline.js`. A browser allows that only over HTTPS, or on localhost. */
export async function cachePageFiles() {
  if (!navigator.serviceWorker) return;
  const rules = { createScriptURL: () => "review/offline.js" };
  const policy = window.trustedTypes?.createPolicy("offline", rules) ?? rules;
  await navigator.serviceWorker.register(policy.createScriptURL(""), { scope: "review" });
  const urls = new Set(performance.getEntriesByType("resource").map((entry) => entry.name));
  // The page has just loaded these, so the browser's HTTP cache has them, and the server need not be asked again.
  const files = [...urls].filter((url) => !url.includes("/api/")).map((url) => new Request(url, { cache: "force-cache" }));
  await (await caches.open(PREFIX)).addAll(["review", ...files]);
}

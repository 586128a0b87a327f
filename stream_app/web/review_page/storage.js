// What this browser keeps across a reload. Where storage is blocked or full, it keeps nothing and says nothing.

const PREFIX = `metacan${location.pathname}/`; // A proxy can serve several deployments on one host.

export function stored(key, area = "localStorage") {
  return quietly(() => JSON.parse(window[area].getItem(PREFIX + key)));
}

/** Null removes the key. */
export function store(key, value, area = "localStorage") {
  quietly(() => {
    window[area].removeItem(PREFIX + key); // An older value must not outlast a write that fails.
    if (value !== null) window[area].setItem(PREFIX + key, JSON.stringify(value));
  });
}

export function keysUnder(prefix) {
  const keys = quietly(() => Object.keys(localStorage)) ?? [];
  return keys.filter((key) => key.startsWith(PREFIX + prefix)).map((key) => key.slice(PREFIX.length));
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

function quietly(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

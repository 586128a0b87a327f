// The service worker. While the server is away, a reload gets the page's own files from the browser's cache.

addEventListener("activate", (event) => event.waitUntil(clients.claim()));

addEventListener("fetch", (event) => {
  if (!new URL(event.request.url).pathname.includes("/api/")) event.respondWith(fresh(event.request));
});

async function fresh(request) {
  const response = await fetch(request).catch(() => null);
  const isAway = !response || response.status >= 500; // A proxy answers for a server that is down.
  return (isAway && (await caches.match(request))) || response || Response.error();
}

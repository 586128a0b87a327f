// The service worker. While the server is down, a reload gets the page's own files from the browser's cache.

addEventListener("activate", (event) => event.waitUntil(clients.claim()));

addEventListener("fetch", (event) => {
  const { request } = event;
  if (!new URL(request.url).pathname.includes("/api/")) event.respondWith(fetchOrCached(request));
  else if (request.keepalive) event.respondWith(fetch(request)); // Its page may be gone before it could send it.
});

async function fetchOrCached(request) {
  const response = await fetch(request).catch(() => null);
  const isDown = !response || response.status >= 500; // A proxy answers for a server that is down.
  return (isDown && (await caches.match(request))) || response || Response.error();
}

// One request to the server.

const PATIENCE_SECONDS = 10;

/** Never throws: gives `{body}`, or `{error, status, busy, progress}`. With no answer there is no status. */
export async function get(path, cancel) {
  try {
    const signal = AbortSignal.any([cancel, AbortSignal.timeout(PATIENCE_SECONDS * 1000)]);
    const response = await fetch(`api/${path}`, { signal });
    const body = await response.json();
    if (response.ok) return { body };
    const [error, busy] = [body.error ?? response.statusText, response.headers.has("Retry-After")];
    return { error, status: response.status, busy, progress: body.progress };
  } catch {
    return { error: "The server does not answer." };
  }
}

// One request to the server.

import { admitted, refused, token } from "./session.js";

const PATIENCE_SECONDS = 10;

/** Never throws: gives `{body}`, or `{error, status, busy, progress}`. With no answer there is no status. */
export async function get(path, cancel) {
  try {
    const signal = AbortSignal.any([cancel, AbortSignal.timeout(PATIENCE_SECONDS * 1000)]);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(`api/${path}`, { signal, headers });
    const body = await response.json();
    if (response.ok) {
      admitted();
      return { body };
    }
    if (response.status === 401 || response.status === 403) refused(response.status);
    const [error, busy] = [body.error ?? response.statusText, response.headers.has("Retry-After")];
    return { error, status: response.status, busy, progress: body.progress };
  } catch {
    return { error: "The server does not answer." };
  }
}

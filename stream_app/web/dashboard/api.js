// One request to the server.

import { noteAccepted, noteRefused, token } from "./session.js";

const TIMEOUT_SECONDS = 10;

/** Never throws: gives `{body}`, or `{error, status, busy, progress}`. With no answer there is no status. */
export async function get(path, cancel) {
  try {
    const signal = AbortSignal.any([cancel, AbortSignal.timeout(TIMEOUT_SECONDS * 1000)]);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(`api/${path}`, { signal, headers });
    const body = await response.json();
    if (response.ok) {
      noteAccepted();
      return { body };
    }
    if (response.status === 401 || response.status === 403) noteRefused(response.status);
    const error = body.error ?? response.statusText;
    const busy = response.headers.has("Retry-After");
    return { error, status: response.status, busy, progress: body.progress };
  } catch {
    return { error: "The server does not answer." };
  }
}

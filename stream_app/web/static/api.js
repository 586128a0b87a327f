// Asks the server, and no more often than someone is looking.

const PATIENCE_SECONDS = 10;
const RETRY_SECONDS = 2;
const BACK_OFF = 5; // After a slow answer we rest this many times as long, up to this many periods.

const pollers = [];
let paused = false;

/** Never throws: gives `{body}`, or `{error, status, busy}`. With no answer there is no status. */
export async function get(path) {
  try {
    const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000) });
    const body = await response.json();
    if (response.ok) return { body };
    const busy = response.headers.has("Retry-After");
    return { error: body.error ?? response.statusText, status: response.status, busy };
  } catch {
    return { error: "The server does not answer." };
  }
}

/** Asks for `path()` again and again, one request at a time. Returns a function that asks at once. */
export function poll(path, seconds, onReply) {
  let timer;
  let asking = false;

  async function ask() {
    if (asking) return;
    clearTimeout(timer);
    const [asked, began] = [path(), performance.now()];
    asking = true;
    const reply = await get(asked);
    asking = false;
    if (asked !== path()) return ask();

    const rest = Math.max(seconds * 1000, BACK_OFF * Math.min(performance.now() - began, seconds * 1000));
    timer = setTimeout(askIfWatched, reply.body ? rest : RETRY_SECONDS * 1000);
    onReply(reply);
  }

  function askIfWatched() {
    if (!paused && !document.hidden) ask();
  }

  pollers.push(askIfWatched);
  ask();
  return ask;
}

export function setPaused(wanted) {
  paused = wanted;
  wake();
}

function wake() {
  for (const askIfWatched of pollers) askIfWatched();
}

document.addEventListener("visibilitychange", wake);

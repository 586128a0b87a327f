// Keeps asking the server for what the page shows, and no more often than someone is looking.

import { get } from "./api.js";
import { redraw } from "./dom.js";

const TICK_SECONDS = 0.25;
const RETRY_SECONDS = 2;
const SLOW_SECONDS = 1;
const BACK_OFF = 10; // After an answer we rest at least this many times as long as it took, up to `slowest`.
export const STALE_SECONDS = 5;

const feeds = new Map();
let shown = new Set(); // The feeds that the last drawing used, in the order of their use.
let paused = false;

const now = () => Date.now() / 1000;

/**
 * Returns what is known of `path`, and keeps asking for it for as long as each drawing calls this.
 *
 * - `body` is the last good answer, and `time` says when its figures were true. It outlasts an outage.
 * - `isCurrent` is false while that body still answers an earlier path under this `name`.
 * - `failure` is the last reply, if that was an error.
 * - `isSilent` says that the figures have grown stale while a request waits for its answer.
 *
 * The server runs one catalog query at a time, so feeds that are `queued` take turns, in the order of use.
 * `ask` stands in for `get` where an answer takes more than one request.
 */
export function feed(name, path, { seconds, slowest = 5 * seconds, queued = false, ask = get }) {
  let found = feeds.get(name);
  // A view that is opened with another question must not show the answer from its last visit.
  if (!found || (found.isResting && found.path !== path)) feeds.set(name, (found = {}));
  if (found.isResting || found.path !== path) {
    cancel(found);
    Object.assign(found, { path, due: 0, failure: null, isResting: false });
  }
  shown.add(found);
  return Object.assign(found, { seconds, slowest, queued, ask, isCurrent: found.answered === path });
}

/** Calls `draw`, starts the feeds that it uses, and rests the others. */
export function collectFeeds(draw) {
  const before = shown;
  shown = new Set();
  draw();
  for (const each of before) {
    if (shown.has(each)) continue;
    cancel(each);
    each.isResting = true;
  }
  tick();
}

export function isPaused() {
  return paused;
}

/** A pause also drops the requests that are under way, so that no late answer changes the figures. */
export function setPaused(wanted) {
  paused = wanted;
  if (paused) shown.forEach(cancel);
  redraw();
}

function tick() {
  if (paused || document.hidden) return;
  for (const each of shown) {
    const mustWait = each.queued && [...shown].some((other) => other.queued && other.request);
    if (!each.request && !mustWait && each.due <= now()) refresh(each);
    const isSlow = now() - each.request?.began > SLOW_SECONDS;
    if (isSlow && !each.isSilent && now() - each.time > STALE_SECONDS) {
      each.isSilent = true;
      queueMicrotask(redraw);
    }
  }
}

async function refresh(each) {
  const request = (each.request = { began: now(), controller: new AbortController() });
  const { body, ...failure } = await each.ask(each.path, request.controller.signal);
  if (each.request !== request) return;

  const rest = Math.max(each.seconds, Math.min(BACK_OFF * (now() - request.began), each.slowest));
  Object.assign(each, { request: null, isSilent: false, failure: body ? null : failure });
  each.due = now() + (body || failure.status === 400 ? rest : RETRY_SECONDS);
  if (body) Object.assign(each, { body, answered: each.path, time: now() - (body.age_seconds ?? 0) });
  // A refusal is an answer too: the work is gone, or the question has no answer.
  else if (failure.status < 500) Object.assign(each, { body: null, answered: null });
  redraw();
}

function cancel(each) {
  each.request?.controller.abort();
  each.request = null;
}

setInterval(tick, TICK_SECONDS * 1000);

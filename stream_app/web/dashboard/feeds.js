// Polling. A feed is one API path that is requested again and again, while a visible view shows it.

import { get } from "./api.js";
import { redraw } from "./dom.js";

const TICK_SECONDS = 0.25;
const RETRY_SECONDS = 2;
const SLOW_SECONDS = 1;
const BACK_OFF = 10; // The wait after a reply is at least this many times its latency, up to `slowest`.
export const STALE_SECONDS = 5;

const feeds = new Map();
let shown = new Set(); // The feeds that the last redraw used, in the order of their use.
let paused = false;

const now = () => Date.now() / 1000;

/**
 * Returns the feed of `path`. It is polled every `seconds`, for as long as each redraw calls this.
 *
 * - `body` is the last good answer, and `time` says when its figures were true. It is kept during an outage.
 * - `isCurrent` is false while that body still answers an earlier path under this `name`.
 * - `failure` is the last reply, if that was an error.
 * - `isSilent` says that the figures have grown stale while a request waits for its answer.
 *
 * The server runs one catalog query at a time, so feeds that are `queued` take turns, in the order of use.
 * `ask` replaces `get` where an answer takes more than one request.
 */
export function feed(name, path, { seconds, slowest = 5 * seconds, queued = false, ask = get }) {
  let found = feeds.get(name);
  // A view that is reopened with another path must not show the reply from its last visit.
  if (!found || (found.isStopped && found.path !== path)) {
    found = {};
    feeds.set(name, found);
  }
  if (found.isStopped || found.path !== path) {
    cancel(found);
    Object.assign(found, { path, due: 0, failure: null, isStopped: false });
  }
  shown.add(found);
  return Object.assign(found, { seconds, slowest, queued, ask, isCurrent: found.bodyPath === path });
}

/** Calls `draw`, polls the feeds that it uses, and stops the others. */
export function collectFeeds(draw) {
  const before = shown;
  shown = new Set();
  draw();
  for (const each of before) {
    if (shown.has(each)) continue;
    cancel(each);
    each.isStopped = true;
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
  const request = { began: now(), controller: new AbortController() };
  each.request = request;
  const { body, ...failure } = await each.ask(each.path, request.controller.signal);
  if (each.request !== request) return;

  const wait = Math.max(each.seconds, Math.min(BACK_OFF * (now() - request.began), each.slowest));
  Object.assign(each, { request: null, isSilent: false, failure: body ? null : failure });
  each.due = now() + (body || failure.status === 400 ? wait : RETRY_SECONDS);
  if (body) Object.assign(each, { body, bodyPath: each.path, time: now() - (body.age_seconds ?? 0) });
  // After a 4xx the old body is wrong: the work is gone, or the request is invalid.
  else if (failure.status < 500) Object.assign(each, { body: null, bodyPath: null });
  redraw();
}

function cancel(each) {
  each.request?.controller.abort();
  each.request = null;
}

setInterval(tick, TICK_SECONDS * 1000);

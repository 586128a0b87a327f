// The reviewer's token, requests to the server, and the server's clock.

import { redraw } from "./dom.js";
import { keysUnder, store, stored } from "./storage.js";

// The page's own addresses start with a slash. A link from a mail may have gained a full stop.
const TOKEN = /^#([\w-]+)/;
const TIMEOUT_SECONDS = 15;
const DRIFT_MILLISECONDS = 2000;

// Each tab keeps the link that it was opened with, until any tab signs out. A new tab takes the last one that worked.
const signOuts = stored("signOuts") ?? 0;
const ownToken = (stored("signOuts", "sessionStorage") ?? 0) >= signOuts ? stored("token", "sessionStorage") : null;
const token = location.hash.match(TOKEN)?.[1] ?? ownToken ?? stored("token");
if (TOKEN.test(location.hash)) history.replaceState(null, "", "#/"); // So that no screenshot shows it.
store("token", token, "sessionStorage");
store("signOuts", signOuts, "sessionStorage");
addEventListener("hashchange", () => isOpeningLink() && location.reload());

/** Whether a new link has been opened in this tab, so that the page is about to load again. */
export function isOpeningLink() {
  return TOKEN.test(location.hash);
}

const CACHE = `cache/${token}/`;

/** `me` is the last reply of `api/review`. `outage` is the last request's result, if it was a transient failure. */
export const session = {
  me: cached("overview"),
  isRefused: false,
  isViewer: false,
  outage: null,
  hasNewGuide: false, // Until she closes the notice.
};

let isSignedOut = false; // Where storage is blocked, only this says so.

/** Whether this tab has a link, and no tab has signed out since it was opened. A sleeping tab misses events. */
export function hasToken() {
  isSignedOut ||= stored("signOuts") > signOuts;
  return Boolean(token) && !isSignedOut;
}

// How far the server's clock is ahead of each of the device's two. Neither is enough by itself: the user can set
// `Date`, and `performance` stops while the device sleeps.
const ahead = { ofDate: stored("skew") ?? 0, ofPerformance: -Infinity };
const readings = () => [Date.now() + ahead.ofDate, performance.now() + ahead.ofPerformance];

/** The server's time in milliseconds. Unless `isClockSynced`, it may be ahead, which the outbox corrects. */
export function serverTime() {
  return Math.floor(Math.max(...readings()));
}

/** Whether the server has told its time, and the device's two clocks have kept in step since. */
export function isClockSynced() {
  const [one, other] = readings();
  return Math.abs(one - other) < DRIFT_MILLISECONDS;
}

/** A value that was cached for this token, to be shown after a reload while the server is down. */
export function cached(name) {
  return stored(CACHE + name);
}

export function cache(name, value) {
  if (hasToken()) store(CACHE + name, value);
}

/**
 * Never throws: gives `{body}`, or an error's members with `status` and `isTransient`. No answer has no status.
 * `refusals` are the statuses that reject this request for good. Any other failure is transient, and worth a retry.
 */
export async function call(path, json, refusals = []) {
  let result;
  try {
    const response = await fetch(`api/${path}`, {
      method: json ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, ...(json && { "Content-Type": "application/json" }) },
      body: json && JSON.stringify(json),
      keepalive: json?.leave, // The page may be closing.
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    });
    const body = await response.json();
    // Only our server tells its time, so a captive portal's 200 is not taken for "saved".
    result = response.ok && body.now ? { body } : { ...body, status: body.error && response.status };
  } catch {
    result = {};
  }
  if (result.body) syncClock(Date.parse(result.body.now));
  if (result.body || result.status === 401) session.isRefused = !result.body;
  result.isTransient = !result.body && !refusals.includes(result.status);
  session.outage = result.isTransient ? result : null;
  return result;
}

export async function refreshMe() {
  const { body, status } = hasToken() ? await call("review", undefined, [403]) : {};
  session.isViewer = status === 403;
  if (body && hasToken()) {
    session.hasNewGuide ||= Boolean(session.me) && session.me.guide !== body.guide;
    session.me = body;
    cache("overview", body);
    store("token", token);
  }
  redraw();
}

/** Like `call`, for a reply with works. It fails unless the page can get the guide that words their questions. */
export async function callForWorks(...request) {
  const result = await call(...request);
  if (!result.body || result.body.guide === session.me.guide) return result;
  await refreshMe();
  return session.outage ?? result;
}

/** Signs out every tab. Waiting answers stay, and are sent when their reviewer next opens a link in this browser. */
export function signOut() {
  isSignedOut = true;
  for (const key of [...keysUnder("cache/"), "token"]) store(key, null);
  store("token", null, "sessionStorage");
  store("signOuts", signOuts + 1);
  redraw();
}

function syncClock(now) {
  Object.assign(ahead, { ofDate: now - Date.now(), ofPerformance: now - performance.now() });
  store("skew", ahead.ofDate);
}

// The reviewer's token, what the server says of her, and the server's clock.

import { redraw } from "./dom.js";
import { keysUnder, store, stored } from "./storage.js";

// The page's own addresses start with a slash. A link from a mail may have gained a full stop.
const TOKEN = /^#([\w-]+)/;
const PATIENCE_SECONDS = 15;
const DRIFT_MILLISECONDS = 2000;

// Each tab keeps the link that it was opened with. A new tab takes the last one that worked.
const token = location.hash.match(TOKEN)?.[1] ?? stored("token", "sessionStorage") ?? stored("token");
if (TOKEN.test(location.hash)) history.replaceState(null, "", "#/"); // So that no screenshot shows it.
store("token", token, "sessionStorage");
addEventListener("hashchange", () => isOpeningLink() && location.reload());

/** Whether a new link has been opened in this tab, so that the page is about to load again. */
export function isOpeningLink() {
  return TOKEN.test(location.hash);
}

const CACHE = `cache/${token}/`;
let isSignedOut = false; // A reply that is on its way must not store the token again.

/** `me` is the last reply of `api/review`. `trouble` is the last request's result, if it is passing. */
export const session = {
  hasToken: Boolean(token),
  me: cached("me"),
  isRefused: false,
  isViewer: false,
  trouble: null,
};

// The server's clock, less each of this device's two. Anyone can set `Date`, and `performance` stops in a sleep.
const ahead = { ofDate: stored("skew") ?? 0, ofPerformance: -Infinity };
const readings = () => [Date.now() + ahead.ofDate, performance.now() + ahead.ofPerformance];

/** The server's time in milliseconds. Unless the clock is set it may be too late, which the outbox mends. */
export function serverTime() {
  return Math.floor(Math.max(...readings()));
}

/** Whether the server has told its time, and the device's two clocks have kept in step since. */
export function isClockSet() {
  const [one, other] = readings();
  return Math.abs(one - other) < DRIFT_MILLISECONDS;
}

/** What was kept to show after a reload, should the server be away. */
export function cached(name) {
  return stored(CACHE + name);
}

export function cache(name, value) {
  if (!isSignedOut) store(CACHE + name, value);
}

/**
 * Never throws: gives `{body}`, or `{error, status, isPassing}`. With no answer there is no status.
 * `refusals` are the statuses that speak of this request. After any other failure it is worth sending again.
 */
export async function call(path, json, refusals = []) {
  let result;
  try {
    const response = await fetch(`api/${path}`, {
      method: json ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, ...(json && { "Content-Type": "application/json" }) },
      body: json && JSON.stringify(json),
      signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000),
    });
    const body = await response.json();
    // Only our server tells its time, so a captive portal's 200 is not taken for "saved".
    result = response.ok && body.now ? { body } : { error: body.error, status: body.error && response.status };
  } catch {
    result = {};
  }
  if (result.body) setClock(Date.parse(result.body.now));
  if (result.body || result.status === 401) session.isRefused = !result.body;
  result.isPassing = !result.body && !refusals.includes(result.status);
  session.trouble = result.isPassing ? result : null;
  return result;
}

export async function refreshMe() {
  const { body, status } = token ? await call("review", undefined, [403]) : {};
  session.isViewer = status === 403;
  if (body && !isSignedOut) {
    cache("me", (session.me = body));
    store("token", token);
  }
  redraw();
}

/** Answers that are still waiting stay, and are sent when their reviewer next opens her link here. */
export function signOut() {
  isSignedOut = true;
  for (const key of [...keysUnder("cache/"), "token"]) store(key, null);
  store("token", null, "sessionStorage");
  location.replace("review");
}

function setClock(now) {
  Object.assign(ahead, { ofDate: now - Date.now(), ofPerformance: now - performance.now() });
  store("skew", ahead.ofDate);
}

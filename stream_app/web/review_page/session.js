// The reviewer's token, what the server says of her, and the server's clock.

import { redraw } from "./dom.js";
import { keysUnder, store, stored } from "./storage.js";

const TOKEN = /^#([\w-]+)$/; // The page's own addresses start with a slash.
const PATIENCE_SECONDS = 15;

// Each tab keeps the link that it was opened with. A new tab takes the last one that worked.
const token = location.hash.match(TOKEN)?.[1] ?? stored("token", "sessionStorage") ?? stored("token");
if (TOKEN.test(location.hash)) history.replaceState(null, "", "#/"); // So that no screenshot shows it.
store("token", token, "sessionStorage");
addEventListener("hashchange", () => TOKEN.test(location.hash) && location.reload());

const CACHE = `cache/${token}/`;

/** `me` is the last reply of `api/review`. `trouble` says why the last request failed, if it did. */
export const session = { hasToken: Boolean(token), me: cached("me"), isRefused: false, trouble: null };

let skew = stored("skew") ?? 0; // The server's clock, less this device's.
let clock = null; // The server's clock, less `performance.now()`, which nobody can set.

/** The server's time in milliseconds, whatever this device's clock says. */
export function serverTime() {
  return Math.floor(clock === null ? Date.now() + skew : performance.now() + clock);
}

export function isClockSet() {
  return clock !== null;
}

/** What was kept to show after a reload, should the server be away. */
export function cached(name) {
  return stored(CACHE + name);
}

export function cache(name, value) {
  store(CACHE + name, value);
}

/** Never throws: gives `{body}`, or `{error, status}`. With no answer there is no status. */
export async function call(path, json) {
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
  session.trouble = isPassing(result) ? result : null;
  return result;
}

/** Whether a failure says nothing about the request, so that the same one is worth sending again. */
export function isPassing({ body, status }) {
  return !body && ![400, 403, 404, 413].includes(status);
}

export async function refreshMe() {
  const { body } = token ? await call("review") : {};
  if (body) {
    cache("me", (session.me = body));
    store("token", token);
  }
  redraw();
}

/** Answers that are still waiting stay, and are sent when their reviewer next opens her link here. */
export function signOut() {
  for (const key of [...keysUnder("cache/"), "token"]) store(key, null);
  store("token", null, "sessionStorage");
  location.replace("review");
}

function setClock(now) {
  clock = now - performance.now();
  store("skew", (skew = now - Date.now()));
}

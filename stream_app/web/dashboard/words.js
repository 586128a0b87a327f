// Plain words for the service's codes. The server writes `codes.js` from the tables that the commands use.

import { FLAGS, REASONS, ROUTE_OF_REASON, WORDS } from "./codes.js";
import { sentenceCase } from "./format.js";

export const ROUTES = ["review", "auto_accept", "insufficient_payload"];
export const OUTCOMES = ["new", "revised", "unchanged", "stale", "withdrawn", "refused"]; // Of a message.
export const POOLED = "(all others)"; // Stands for many labels or versions, so no filter matches it.

const LANGUAGES = new Intl.DisplayNames("en", { type: "language", fallback: "none" });

export function words(code) {
  return sentenceCase(WORDS.get(code) ?? code);
}

/** A sentence on what a reason or a harvest's flag means. Any other code has none. */
export function meaningOf(code) {
  return REASONS.get(code) ?? FLAGS.get(code);
}

export function language(code) {
  const name = /^[a-z]{2,3}$/i.test(code) && LANGUAGES.of(code);
  return name ? `${name} (${code})` : code;
}

export function routeOf(reason) {
  return ROUTE_OF_REASON.get(reason) ?? "review";
}

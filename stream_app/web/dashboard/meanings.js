// What reasons mean. It opens by touch and by keyboard, which a tooltip would not.

import { h } from "./dom.js";
import { meaningOf, words } from "./words.js";

/** A list of the meanings of those `codes` that are reasons, folded away until it is asked for. */
export function meanings(codes) {
  const reasons = codes.filter(meaningOf);
  const entry = (code) => h("div", { key: code }, h("dt", {}, words(code)), h("dd", {}, meaningOf(code)));
  const summary = reasons.length === 1 ? "What this reason means" : "What these reasons mean";
  return (
    reasons.length > 0 &&
    h("details", { key: "meanings", class: "meanings" }, h("summary", {}, summary), h("dl", {}, reasons.map(entry)))
  );
}

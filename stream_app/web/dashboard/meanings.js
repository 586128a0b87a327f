// What reasons and flags mean. It opens by touch and by keyboard, which a tooltip would not.

import { h } from "./dom.js";
import { meaningOf, words } from "./words.js";

/** A list of the meanings of those `codes` that have one, folded away until it is asked for. */
export function meanings(codes, noun = "reason") {
  const known = codes.filter(meaningOf);
  const entry = (code) => h("div", { key: code }, h("dt", {}, words(code)), h("dd", {}, meaningOf(code)));
  const summary = known.length === 1 ? `What this ${noun} means` : `What these ${noun}s mean`;
  return (
    known.length > 0 &&
    h("details", { key: "meanings", class: "meanings" }, h("summary", {}, summary), h("dl", {}, known.map(entry)))
  );
}

// Takes someone from a work's id or DOI, however it is spelled, to the work's page.

import { go, workAddress } from "./address.js";
import { h } from "./dom.js";

// The server reads the spellings. This only tells what is worth asking it about.
const IDENTIFIER = /^(?:\S*openalex\S*[/:])?w\d+(?:[/?#]\S*)?$|(?:^|doi\S*\s*["'<]?)10\.\d[\d.]*(?:\/|%2F)\S+$/i;
// What comes along when an id is copied from a sentence: invisible characters, and punctuation at either end.
const PASTED_WITH = /\p{Cf}|^[^\p{L}\p{N}]+|(?<=[\p{L}\p{N}])[^\p{L}\p{N}]+$/gu;

export function isIdentifier(text) {
  return IDENTIFIER.test(text.replace(PASTED_WITH, ""));
}

export function lookupForm(value = "") {
  function onsubmit(event) {
    event.preventDefault();
    const text = event.target.elements.work.value.trim();
    if (text) go(workAddress(text));
  }

  return h(
    "form",
    { class: "lookup", role: "search", onsubmit },
    h("input", {
      name: "work",
      "aria-label": "Look up a work",
      placeholder: "W123, its URL or a DOI",
      value,
      required: "",
      maxlength: 300,
      autocomplete: "off",
      spellcheck: false,
    }),
    h("button", { class: "primary" }, "Look up"),
  );
}

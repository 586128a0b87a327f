// Takes someone from a work's id or DOI, however it is spelled, to the work's page.

import { go, workAddress } from "./address.js";
import { h } from "./dom.js";

// The server reads the spellings. This only tells what is worth asking it about.
const IDENTIFIER = /^(?:\S*openalex\S*[/:])?w\d+(?:[/?#]\S*)?$|(?:^|doi\S*\s*)10\.\d[\d.]*(?:\/|%2F)\S+$/i;

export function isIdentifier(text) {
  return IDENTIFIER.test(text.trim());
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

// Takes someone from a work's id or DOI, however it is spelled, to the work's page.

import { go, workAddress } from "./address.js";
import { h } from "./dom.js";

const ID = /^(?:(?:https?:\/\/)?(?:www\.|api\.)?openalex\.org\/(?:works\/)?)?w(\d{1,30})\/*(?:[?#].*)?$/i;
const DOI = /^(?:(?:https?:\/\/)?(?:www\.|dx\.)?doi\.org\/|doi:\s*)?(10\.\d[\d.]*\/\S+)$/i;

/** The id or the DOI that `text` spells, or undefined if it is neither. */
export function identifierIn(text) {
  const digits = text.trim().match(ID)?.[1];
  return digits ? `W${digits}` : text.trim().match(DOI)?.[1];
}

export function lookupForm(value = "") {
  function onsubmit(event) {
    event.preventDefault();
    const text = event.target.elements.work.value.trim();
    if (text) go(workAddress(identifierIn(text) ?? text));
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

// The search box of a list. Its words are in the address, as `q`.

import { change, dropDraft, go } from "./address.js";
import { h, redraw } from "./dom.js";

const TYPING_MILLISECONDS = 250;

let typing;
let last = {}; // The last search: its `text` as it was typed, and its `q`.

/**
 * The list follows the typing, and only Enter adds the search to the history.
 * With `prefix`, a word that is still being typed matches every word that starts with it.
 * `addressFor` may give an address that Enter opens in place of a search.
 */
export function searchBox(label, query, { prefix = false, addressFor } = {}) {
  function search(input, options) {
    if (!input.isConnected) return;
    const text = input.value.trim();
    const q = prefix && /[\p{L}\p{N}\p{M}]$/u.test(input.value) ? `${text}*` : text;
    last = { text, q };
    change({ q: q || null }, options);
  }

  const q = query.get("q") ?? "";
  return h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: 200,
    value: q === last.q ? last.text : prefix ? withoutStar(q) : q,
    oninput({ target }) {
      clearTimeout(typing);
      typing = setTimeout(search, TYPING_MILLISECONDS, target, { isDraft: true });
    },
    onkeydown({ key, target, isComposing }) {
      if (key !== "Enter" || isComposing) return;
      clearTimeout(typing);
      dropDraft();
      const address = addressFor?.(target.value);
      if (address) go(address);
      else search(target);
      redraw(); // The search may be the one from before the draft, which is no change of address.
    },
  });
}

/** A search of titles, without the star that makes its last word a prefix. */
export function withoutStar(q) {
  return q.replace(/\*$/, "");
}

// Keeps the keyboard's place on a page that changes under it.

import { h } from "./dom.js";

/** Calls `draw`. If that removes the element with the focus, the nearest one that held it takes the focus. */
export function keepingFocus(draw) {
  const holders = [];
  for (let each = document.activeElement; each; each = each.parentElement) holders.push(each);
  draw();
  if (document.activeElement !== document.body) return;
  // Not a neighbour, or Enter would open a row that nobody chose.
  const holder = holders.find((each) => each.isConnected);
  if (holder && holder !== holders[0]) startFrom(holder);
}

/** A link that shows only while it has the focus, and takes that to the first match of `selector`. */
export function skipLink(title, selector) {
  function onclick(event) {
    event.preventDefault(); // The fragment is the view's address, so it must stay as it is.
    document.querySelector(selector)?.focus();
  }
  return h("a", { class: "skip", href: location.hash, onclick }, title);
}

/** Scrolls to the first match of `selector`, and leaves the focus on the count below it. */
export function showCount(selector) {
  document.querySelector(selector).scrollIntoView();
  document.querySelector("#total").focus();
}

function startFrom(element) {
  if (!element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    element.addEventListener("focusout", () => element.removeAttribute("tabindex"), { once: true });
  }
  element.focus({ preventScroll: true });
}

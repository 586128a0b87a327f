// Small elements that both pages use.

import { h } from "./dom.js";

/** A paragraph of secondary text. */
export function hint(...content) {
  return h("p", { class: "hint" }, content);
}

/** A button that submits no form. */
export function button(attributes, ...content) {
  return h("button", { type: "button", ...attributes }, content);
}

/** The items, with `separator` between them. */
export function joined(items, separator) {
  return items.map((item, index) => [index && separator, item]);
}

export function doiUrl(doi) {
  return `https://doi.org/${doi.split("/").map(encodeURIComponent).join("/")}`;
}

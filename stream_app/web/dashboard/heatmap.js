// One axis's confusion table. Each cell that has works is a link to them.

import { listAddress } from "./address.js";
import { h } from "./dom.js";
import { compact, count, counted } from "./format.js";
import { words } from "./words.js";

const SHADES = 5;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** `pairOf(i, j)` gives the `pair` filter of a cell, or null if none can select it. */
export function heatMap(name, { labels, confusion }, pairOf) {
  const largest = Math.max(...confusion.flatMap((row, i) => row.filter((_, j) => i !== j)));
  let links = 0;

  function cell(works, i, j) {
    const pair = works && pairOf(i, j);
    const title = `Codex ${words(labels[i])}, Gemma ${words(labels[j])}: ${counted(works, "work")}`;
    // The square root keeps rare disagreements visible beside the common ones.
    const shade = i === j ? "agreed" : `shade-${works && Math.ceil(SHADES * Math.sqrt(works / largest))}`;
    if (!pair) return h("td", { class: shade, title }, compact(works));
    // Tab stops once in a table, and the arrow keys do the rest.
    const link = { href: listAddress({ pair }), "aria-label": title, tabindex: links++ ? -1 : 0 };
    return h("td", { class: shade, title }, h("a", link, compact(works)));
  }

  const corner = h("td", { class: "corner" }, h("span", {}, "Gemma →"), h("span", {}, "Codex ↓"));
  const columns = labels.map((label) => h("th", { scope: "col" }, h("span", {}, words(label))));
  const rows = confusion.map((row, i) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, words(labels[i])),
      row.map((works, j) => cell(works, i, j)),
    ),
  );
  const table = h(
    "table",
    { class: "heat-map", "aria-label": `${name}: Codex’s labels in rows, Gemma’s in columns` },
    h("thead", {}, h("tr", {}, corner, columns)),
    h("tbody", { onkeydown: moveFocus }, rows),
  );
  return [
    h("div", { class: "scroller", role: "group", "aria-label": `${name} heat map` }, table),
    legend(largest),
  ];
}

/** Left and right go through the links in reading order. Up and down go to the nearest in the next row. */
function moveFocus(event) {
  if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, right] = ARROWS[event.key];
  const links = [...event.currentTarget.querySelectorAll("a")];
  if (right) return links[links.indexOf(event.target) + right]?.focus();

  const rows = (link) => down * (link.closest("tr").rowIndex - event.target.closest("tr").rowIndex);
  const columns = (link) => Math.abs(link.parentNode.cellIndex - event.target.parentNode.cellIndex);
  const ahead = links.filter((link) => rows(link) > 0);
  ahead.sort((one, other) => rows(one) - rows(other) || columns(one) - columns(other))[0]?.focus();
}

function legend(largest) {
  const shades = Array.from({ length: SHADES }, (_, index) => h("i", { class: `shade-${index + 1}` }));
  return h(
    "p",
    { class: "legend", "aria-hidden": true },
    h("span", {}, h("i", { class: "agreed" }), " Agree"),
    largest && h("span", {}, shades, ` Differ, up to ${count(largest)}`),
  );
}

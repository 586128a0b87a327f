// Confusion tables, drawn as heat maps.

import { listAddress } from "./address.js";
import { h } from "./dom.js";
import { compact, count, counted } from "./format.js";
import { words } from "./words.js";

const SHADES = 5;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** The head of a table with `labels` on both sides. `across` and `down` say whose labels those are. */
export function matrixHead(labels, across, down) {
  const corner = h("td", { class: "corner" }, h("span", {}, `${across} →`), h("span", {}, `${down} ↓`));
  const columns = labels.map((label) => h("th", { scope: "col" }, h("span", {}, words(label))));
  return h("thead", {}, h("tr", {}, corner, columns));
}

/** The rows of that table. `cell` takes the indexes of a row and a column. */
export function matrixRows(labels, cell) {
  const cells = (i) => labels.map((_, j) => cell(i, j));
  return labels.map((label, i) => h("tr", { key: label }, h("th", { scope: "row" }, words(label)), cells(i)));
}

/** The CSS class of a cell. The square root keeps rare disagreements visible beside the common ones. */
export function shadeOf(value, largest, isDiagonal) {
  return isDiagonal ? "agreed" : `shade-${value && Math.ceil(SHADES * Math.sqrt(value / largest))}`;
}

/** Codex against Gemma on one axis. A cell links to its works, unless its filter `pairOf(i, j)` is null. */
export function heatMap(name, { labels, confusion }, pairOf) {
  const largest = Math.max(...confusion.flatMap((row, i) => row.filter((_, j) => i !== j)));
  let links = 0;

  function cell(i, j) {
    const works = confusion[i][j];
    const pair = works && pairOf(i, j);
    const title = `Codex ${words(labels[i])}, Gemma ${words(labels[j])}: ${counted(works, "work")}`;
    const shade = shadeOf(works, largest, i === j);
    const attributes = { key: labels[j], class: shade, title };
    if (!pair) return h("td", attributes, compact(works));
    // Tab stops once in a table, and the arrow keys do the rest.
    const link = { href: listAddress({ pair }), "aria-label": title, tabindex: links++ ? -1 : 0 };
    return h("td", attributes, h("a", link, compact(works)));
  }

  const table = h(
    "table",
    { class: "heat-map", "aria-label": `${name}: Codex’s labels in rows, Gemma’s in columns` },
    matrixHead(labels, "Gemma", "Codex"),
    h("tbody", { onkeydown: moveFocus }, matrixRows(labels, cell)),
  );
  return [
    h("div", { class: "scroller", role: "group", "aria-label": `${name} heat map` }, table),
    legend(largest),
  ];
}

/** Left and right go through the links in reading order. Up and down go to the nearest in the next row. */
export function moveFocus(event) {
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

// Confusion tables, drawn as heat maps.

import { listAddress } from "./address.js";
import { h } from "./dom.js";
import { compact, count, counted } from "./format.js";
import { words } from "./words.js";

const SHADES = 5;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/**
 * A table with `labels` on both sides. `across` and `down` say whose labels those are. For the indexes of a row and
 * a column, `cellAt` gives a cell's `value`, `text`, `title` and any `href`. The value `largest` gets the darkest shade.
 */
export function matrix(attributes, { labels, across, down, largest }, cellAt) {
  let links = 0;

  function cell(i, j) {
    const { value, text, title, href } = cellAt(i, j);
    // Tab stops once in a table, and the arrow keys do the rest.
    const content = href ? h("a", { href, "aria-label": title, tabindex: links++ ? -1 : 0 }, text) : text;
    return h("td", { key: labels[j], class: shadeOf(value, largest, i === j), title }, content);
  }

  const corner = h("td", { class: "corner" }, h("span", {}, `${across} →`), h("span", {}, `${down} ↓`));
  const columns = labels.map((label) => h("th", { scope: "col" }, h("span", {}, words(label))));
  const row = (label, i) =>
    h("tr", { key: label }, h("th", { scope: "row" }, words(label)), labels.map((_, j) => cell(i, j)));
  return h(
    "table",
    { class: "heat-map", ...attributes },
    h("thead", {}, h("tr", {}, corner, columns)),
    h("tbody", { onkeydown: moveFocus }, labels.map(row)),
  );
}

/** Codex against Gemma on one axis. A cell links to its works, unless its filter `pairOf(i, j)` is null. */
export function heatMap(name, { labels, confusion }, pairOf) {
  const largest = Math.max(...confusion.flatMap((row, i) => row.filter((_, j) => i !== j)));

  function cellAt(i, j) {
    const works = confusion[i][j];
    const pair = works && pairOf(i, j);
    const title = `Codex ${words(labels[i])}, Gemma ${words(labels[j])}: ${counted(works, "work")}`;
    return { value: works, text: compact(works), title, href: pair && listAddress({ pair }) };
  }

  const attributes = { "aria-label": `${name}: Codex’s labels in rows, Gemma’s in columns` };
  const table = matrix(attributes, { labels, across: "Gemma", down: "Codex", largest }, cellAt);
  return [
    h("div", { class: "scroller", role: "group", "aria-label": `${name} heat map` }, table),
    legend(largest),
  ];
}

/** The CSS class of a cell. The square root keeps rare disagreements visible beside the common ones. */
function shadeOf(value, largest, isDiagonal) {
  return isDiagonal ? "agreed" : `shade-${value && Math.ceil(SHADES * Math.sqrt(value / largest))}`;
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

// For each axis: how far the teachers agree, where they differ most, and the whole confusion table.

import { fact, h, placeholder } from "./dom.js";
import { compact, count, counted, percent, score } from "./format.js";
import { words } from "./words.js";

const TOP_SPLITS = 3;
const SHADES = 5;

export function agreement({ axes }) {
  if (!Object.values(axes).some((axis) => axis.works)) return placeholder("No work has a prediction yet.");
  return Object.entries(axes).map(([code, axis]) => card(words(code), axis));
}

function card(name, axis) {
  const splits = splitsOf(axis);
  return h(
    "article",
    { class: "card", "--labels": axis.labels.length },
    h("h3", {}, name, " ", h("small", {}, counted(axis.works, "work"))),
    h(
      "dl",
      { class: "coefficients" },
      fact("Agreement", percent(axis.agreement)),
      fact("Cohen’s kappa", score(axis.kappa)),
      fact("Gwet’s AC1", score(axis.ac1)),
    ),
    topSplits(name, splits),
    h(
      "div",
      { class: "scroller", role: "group", tabindex: 0, "aria-label": `${name} heat map` },
      heatMap(name, axis, splits[0]?.works),
    ),
    legend(splits[0]?.works),
  );
}

/** The cells off the diagonal, largest first. */
function splitsOf({ labels, confusion }) {
  return confusion
    .flatMap((row, i) => row.map((works, j) => ({ codex: labels[i], gemma: labels[j], works })))
    .filter(({ codex, gemma, works }) => works && codex !== gemma)
    .sort((one, other) => other.works - one.works);
}

function topSplits(name, splits) {
  const row = (tag, ...cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  const rows = splits
    .slice(0, TOP_SPLITS)
    .map(({ codex, gemma, works }) => row("td", words(codex), words(gemma), count(works)));
  return h(
    "div",
    { class: "splits" },
    rows.length
      ? h(
          "table",
          { "aria-label": `${name}: the most frequent disagreements` },
          h("thead", {}, row("th", "Codex says", "but Gemma says", "Works")),
          h("tbody", {}, rows),
        )
      : placeholder("No disagreement so far."),
  );
}

function heatMap(name, { labels, confusion }, largest) {
  const cell = (works, i, j) =>
    h(
      "td",
      {
        // The square root keeps rare disagreements visible beside the common ones.
        class: i === j ? "agreed" : `shade-${works && Math.ceil(SHADES * Math.sqrt(works / largest))}`,
        title: `Codex ${labels[i]}, Gemma ${labels[j]}: ${counted(works, "work")}`,
      },
      compact(works),
    );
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
  return h(
    "table",
    { class: "heat-map", "aria-label": `${name}: Codex’s labels in rows, Gemma’s in columns` },
    h("thead", {}, h("tr", {}, corner, columns)),
    h("tbody", {}, rows),
  );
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

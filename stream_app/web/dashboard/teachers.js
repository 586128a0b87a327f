// The Teachers view. For each axis: how far they agree, where they differ most, and the confusion table.

import { AXES } from "./codes.js";
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { count, counted, percent, score } from "./format.js";
import { heatMap } from "./heatmap.js";
import { caveat, fact, feedPlaceholder, heading, notice, placeholder, worksLink } from "./parts.js";
import { POOLED, words } from "./words.js";

const DISAGREEMENTS_SHOWN = 3;
const HINT =
  "Codex and Gemma each label a work on three axes. Kappa and AC1 discount agreement by chance; " +
  "AC1 holds up better where one label dominates.";

export function teachers() {
  const agreement = feed("agreement", "agreement", { seconds: 3 });
  return [
    heading("Where the teachers disagree", HINT),
    notice(agreement),
    h("div", { id: "axes", class: "live" }, agreement.body ? cards(agreement.body) : feedPlaceholder(agreement)),
    caveat(),
  ];
}

function cards({ axes }) {
  if (!Object.values(axes).some((axis) => axis.works)) return placeholder("No work has a prediction yet.");
  return Object.entries(axes).map(([code, axis]) => axisCard(code, axis));
}

function axisCard(code, axis) {
  const { labels, works } = axis;
  // The `pair` filter takes a label from outside the vocabulary only in quotes.
  const spelled = (index) => (AXES.get(code).includes(labels[index]) ? labels[index] : JSON.stringify(labels[index]));
  const pairOf = (i, j) =>
    labels[i] === POOLED || labels[j] === POOLED ? null : `${code}:${spelled(i)}:${spelled(j)}`;
  const total = worksLink(works, { has: "prediction" }, counted(works, "work"));
  return h(
    "article",
    { class: "card", "--labels": labels.length },
    h("h2", {}, words(code), " ", h("small", {}, total)),
    h(
      "dl",
      { class: "coefficients" },
      fact("Agreement", percent(axis.agreement)),
      fact("Cohen’s kappa", score(axis.kappa)),
      fact("Gwet’s AC1", score(axis.ac1)),
    ),
    h("div", { class: "splits" }, topDisagreements(words(code), axis, pairOf)),
    heatMap(words(code), axis, pairOf),
  );
}

/** The pairs of labels that are confused most often, whichever teacher gave which. */
function topDisagreements(name, { labels, confusion }, pairOf) {
  const splits = confusion
    .flatMap((row, i) => row.map((works, j) => ({ i, j, works: works + confusion[j][i] })))
    .filter(({ i, j, works }) => i < j && works)
    .sort((one, other) => other.works - one.works);
  if (!splits.length) return placeholder("No disagreement so far.");

  const row = (tag, key, ...cells) =>
    h(
      "tr",
      { key },
      cells.map((cell) => h(tag, {}, cell)),
    );
  const rows = splits.slice(0, DISAGREEMENTS_SHOWN).map(({ i, j, works }) => {
    const pair = [pairOf(i, j), pairOf(j, i)];
    const figure = pair[0] ? worksLink(works, { pair }) : count(works);
    return row("td", `${i} ${j}`, words(labels[i]), words(labels[j]), figure);
  });
  return h(
    "table",
    { "aria-label": `${name}: the most frequent disagreements` },
    h("thead", {}, row("th", "titles", "One says", "the other", "Works")),
    h("tbody", {}, rows),
  );
}

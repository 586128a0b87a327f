// Counts by code, as lists of bars.

import { h, placeholder } from "./dom.js";
import { count } from "./format.js";
import { ROUTES, routeOf, words } from "./words.js";

const MOST_ROWS = 12; // Model versions are the records' own text, so there can be any number.

export function reasons(counts) {
  const entries = Object.entries(counts);
  if (!entries.length) return placeholder("No works yet.");
  const largest = Math.max(...Object.values(counts));
  return ROUTES.map((route) => {
    const own = entries.filter(([reason]) => routeOf(reason) === route);
    return (
      own.length && h("div", { class: route }, h("h3", { class: "route" }, words(route)), bars(own, largest))
    );
  });
}

export function lanes({ lanes: works, missing_from_lanes: missing }) {
  const none = "None. A lane gives a team its own topic of works to review.";
  const remedy = "since its topic was deleted. Apply the policy again to fill it.";
  return [
    tally(works, { none, colour: "review", label: String, most: Infinity }),
    Object.entries(missing).map(([lane, lost]) =>
      h("p", { class: "problem" }, `The lane ${lane} lacks ${count(lost)} of its works, ${remedy}`),
    ),
  ];
}

export function tally(counts, { none, colour, label, most = MOST_ROWS }) {
  const entries = Object.entries(counts).sort(([, one], [, other]) => other - one);
  if (!entries.length) return h("p", { class: "hint" }, none);
  const left = entries.length - most;
  return [
    h("div", { class: colour }, bars(entries.slice(0, most), entries[0][1], label)),
    left > 0 && h("p", { class: "hint" }, `and ${count(left)} more`),
  ];
}

function bars(entries, largest, label = words) {
  return h(
    "ul",
    { class: "bars" },
    entries.map(([code, number]) =>
      h(
        "li",
        { title: code, "--share": number / (largest || 1) },
        h("bdi", {}, label(code)),
        " ",
        h("b", {}, count(number)),
      ),
    ),
  );
}

// Counts by code, as lists of bars. A bar that counts works is a link to them.

import { listAddress } from "./address.js";
import { h } from "./dom.js";
import { hint } from "./elements.js";
import { feed } from "./feeds.js";
import { count } from "./format.js";
import { meanings } from "./meanings.js";
import { placeholder, routeLabel } from "./parts.js";
import { routeOf, ROUTES, words } from "./words.js";

const MOST_ROWS = 12; // Model versions are the records' own text, so there can be any number.

/** Only the catalog counts reasons by route. The summary's counts include a work wherever it went. */
export function reasons(summary) {
  if (!summary.works) return placeholder("No works yet.");
  const { body, failure } = feed("reasons", "counts?by=reason", { seconds: 2, slowest: 30, queued: true });
  if (!body && !failure) return placeholder("Loading…");
  if (!body || (failure?.status && !failure.busy)) {
    return [
      h("h3", {}, "Across all routes"),
      barList(summary.reasons, { none: "None.", most: Infinity, filters: (reason) => ({ reason }) }),
      meanings(Object.keys(summary.reasons)),
      hint(`Counting by route needs the catalog. ${failure.error}`),
    ];
  }

  const largest = Math.max(...body.rows.map((row) => row[routeOf(row.name)]));
  const shown = [];
  const lists = ROUTES.map((route) => {
    const own = body.rows
      .filter((row) => routeOf(row.name) === route && row[route])
      .map((row) => [row.name, row[route]])
      .sort(largestFirst);
    shown.push(...own.map(([reason]) => reason));
    const filters = (reason) => ({ route, reason });
    return (
      own.length && h("div", { class: route }, h("h3", {}, routeLabel(route)), bars(own, largest, listOf(filters)))
    );
  });
  return [lists, meanings(shown)];
}

export function lanes({ lanes: works, missing_from_lanes: missing }) {
  const none = "None. A lane gives a team its own topic of works to review.";
  const remedy = "since its topic was deleted. Apply the policy again to fill it.";
  return [
    barList(works, { none, colour: "review", label: String, most: Infinity, filters: (lane) => ({ lane }) }),
    Object.entries(missing).map(([lane, lost]) =>
      h("p", { class: "problem" }, `The lane ${lane} lacks ${count(lost)} of its works, ${remedy}`),
    ),
  ];
}

/**
 * The largest counts as bars. `none` is for no counts. `filters(code)` gives the filters that list a bar's works,
 * and `address(code)` replaces it for a bar that opens something else.
 */
export function barList(counts, { none, colour, label, filters, address = listOf(filters), most = MOST_ROWS }) {
  const entries = Object.entries(counts).sort(largestFirst);
  if (!entries.length) return hint(none);
  const left = entries.length - most;
  return [
    h("div", { class: colour }, bars(entries.slice(0, most), entries[0][1], address, label)),
    left > 0 && hint(`and ${count(left)} more`),
  ];
}

function largestFirst([, one], [, other]) {
  return other - one;
}

function listOf(filters) {
  return (code) => filters?.(code) && listAddress(filters(code));
}

function bars(entries, largest, address, label = words) {
  function bar([code, number]) {
    const href = (number && address(code)) || null;
    return h(
      "li",
      { key: code, title: code, "--share": number / (largest || 1) },
      h(
        href ? "a" : "span",
        { href },
        h("bdi", {}, label(code)),
        " ",
        h("b", {}, count(number)),
      ),
    );
  }
  return h("ul", { class: "bars" }, entries.map(bar));
}

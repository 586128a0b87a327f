// The Harvests view: what the input did over time, and a row for each harvest.

import { change, changed, harvestAddress, listAddress, offsetIn, queryOf, refusalsAddress } from "./address.js";
import { h } from "./dom.js";
import { downloads } from "./downloads.js";
import { hint } from "./elements.js";
import { feed } from "./feeds.js";
import { showCount, skipLink } from "./focus.js";
import { ago, count, counted, inUtc } from "./format.js";
import { meanings } from "./meanings.js";
import { outcomesChart } from "./outcomes.js";
import { feedPlaceholder, heading, notice, pager, pagesAround, pastTheEnd, placeholder } from "./parts.js";
import { searchBox } from "./search.js";
import { meaningOf, OUTCOMES, ROUTES, words } from "./words.js";

export const REVISIONS = ["relabelled", "metadata"]; // The kinds of change that a harvest makes to a known work.
export const FEWER =
  "A count opens to the works whose current version is still that harvest’s, so there can be fewer. " +
  "A later harvest, a withdrawal or a new policy can have changed the rest.";

const PAGE = 25;
const RECENT_SECONDS = 7 * 86400;
const COLUMNS = ["messages", ...OUTCOMES, "relabelled", "moved"];
// The filters that list the works behind a count. The other counts left no version of a work on a route.
const WORKS_OF = {
  new: { change: "new" },
  revised: { change: REVISIONS },
  relabelled: { change: "relabelled" },
  moved: { change: REVISIONS, moved_from: ROUTES },
};

export function harvests({ query }) {
  const chosen = { q: query.get("q") || null, flagged: query.has("flagged") || null };
  const path = `harvests?${changed("", { ...chosen, offset: offsetIn(query), limit: PAGE })}`;
  const list = feed("harvests", path, { seconds: 5 });
  const { body } = list;
  const shown = queryOf(list.bodyPath ?? path); // The reply may still be that to an earlier address.
  const subtitle = "Each input message belongs to one harvest, and has one outcome. Times are in UTC.";
  return [
    heading("Harvests", subtitle, searchBox("Search harvests", query)),
    notice(list),
    body?.rows.length && skipLink("Skip to the results", "tbody a"),
    body?.days.length && outcomesChart(body, query),
    h(
      "section",
      { id: "list", class: "card ranking harvest-list", "aria-label": "Results" },
      toolbar(list, query, changed(shown, { offset: null, limit: null })),
      body ? page(list, shown) : feedPlaceholder(list),
    ),
    body?.rows.length && h("p", { class: "caveat" }, FEWER),
  ];
}

/** One of a harvest's counts, as a link to what is behind it, if anything is. */
export function harvestCount(harvest, column) {
  const { name, [column]: number } = harvest;
  const works = WORKS_OF[column] && listAddress({ harvest: name, ...WORKS_OF[column] });
  const href = column === "refused" ? refusalsAddress(name) : works;
  return number && href ? h("a", { href }, count(number)) : count(number);
}

/** The overview's pointer to the latest flagged harvest, if that is of the last week. */
export function recentFlag() {
  const { body, time } = feed("flagged", "harvests?flagged=true&days=false&limit=2", { seconds: 10 });
  const [latest, earlier] = body?.rows.filter(({ last }) => time - Date.parse(last) / 1000 < RECENT_SECONDS) ?? [];
  if (!latest) return null;
  const text = [
    "The harvest ",
    h("a", { href: harvestAddress(latest.name) }, latest.name),
    ` (${ago(latest.last, time)}) deserves a look. ${latest.flags.map(meaningOf).join(" ")} `,
    earlier && h("a", { href: "#harvests?flagged=true" }, "Others are flagged too."),
  ];
  return h("div", { id: "flagged", class: "notice" }, h("p", {}, text));
}

function toolbar({ body, isCurrent }, query, whole) {
  const checked = query.has("flagged");
  const onchange = () => change({ flagged: !checked || null });
  return h(
    "header",
    {},
    h("h2", { id: "total", tabindex: -1, "aria-busy": !isCurrent }, body ? counted(body.total, "harvest") : "Harvests"),
    h("label", { class: "tick" }, h("input", { type: "checkbox", checked, onchange }), "Only flagged"),
    body?.total > 0 && downloads("harvests", whole, ["csv", "jsonl"]),
  );
}

function page({ body: { rows, total }, isCurrent }, shown) {
  if (!rows.length) return total ? pastTheEnd() : nothingFound(shown);
  const offset = offsetIn(shown);
  const titles = ["harvest", ...COLUMNS].map((column) => h("th", { scope: "col" }, words(column)));
  return [
    h(
      "table",
      { "aria-label": "Harvests, newest first", "aria-busy": !isCurrent },
      h("thead", {}, h("tr", {}, titles)),
      h("tbody", { class: "live" }, rows.map(row)),
    ),
    pager({
      first: offset,
      rows: rows.length,
      total,
      ...pagesAround(offset, PAGE, total),
      onTurn: () => showCount("#list"),
    }),
    meanings([...new Set(rows.flatMap(({ flags }) => flags))], "flag"),
  ];
}

function nothingFound(shown) {
  if (shown.has("q")) {
    return placeholder(`No ${shown.has("flagged") ? "flagged " : ""}harvest has “${shown.get("q")}” in its name.`);
  }
  if (shown.has("flagged")) return placeholder("No harvest has a flag.");
  return placeholder(h("p", {}, "No harvests yet."), hint("Send records with “metacan-stream publish”."));
}

function row(harvest) {
  const { name, last, flags } = harvest;
  const flag = (code) => [" ", h("small", { class: "mark", title: meaningOf(code) }, words(code))];
  const cell = (column) =>
    h("td", { "data-label": words(column), class: harvest[column] ? null : "zero" }, harvestCount(harvest, column));
  return h(
    "tr",
    { key: name },
    h(
      "th",
      { scope: "row" },
      h("a", { href: harvestAddress(name) }, name),
      flags.map(flag),
      h("time", { datetime: last }, inUtc(last)),
    ),
    COLUMNS.map(cell),
  );
}

// The Works view: the list that every count on the dashboard opens.

import { change, changed, choice, offsetIn, queryOf, workAddress } from "./address.js";
import { HEADS } from "./codes.js";
import { h, redraw } from "./dom.js";
import { downloads } from "./downloads.js";
import { button, hint, joined } from "./elements.js";
import { exportCard } from "./export.js";
import { facets } from "./facets.js";
import { feed } from "./feeds.js";
import { filterNamed, FILTERS, filtersIn, labelOf } from "./filters.js";
import { showCount, skipLink } from "./focus.js";
import { count, counted, dateAndTime, score } from "./format.js";
import { isIdentifier } from "./lookup.js";
import { meanings } from "./meanings.js";
import {
  caveat,
  feedPlaceholder,
  heading,
  notice,
  pager,
  pagesAround,
  pastTheEnd,
  placeholder,
  routeLabel,
  select,
} from "./parts.js";
import { ranges } from "./ranges.js";
import { searchBox, withoutStar } from "./search.js";
import { meaningOf, words } from "./words.js";

const PAGE = 25;
// Each sort's title, and the words for its orders, with the default first.
const SORTS = {
  priority: ["Priority", { desc: "Highest first", asc: "Lowest first" }],
  year: ["Year", { desc: "Newest first", asc: "Oldest first" }],
  citations: ["Citations", { desc: "Most first", asc: "Fewest first" }],
  since: ["Time routed", { desc: "Latest first", asc: "Earliest first" }],
  id: ["Id", { asc: "Ascending", desc: "Descending" }],
  ...Object.fromEntries(
    [...HEADS.keys()].map((head) => [
      `score:${head}`,
      [`${words(head)} score`, { desc: "Likeliest first", asc: "Least likely first" }],
    ]),
  ),
};
const HINT = "Every work that is on a route now. An id or a DOI in the search box opens that work.";

const narrow = matchMedia("(width < 900px)");
narrow.onchange = redraw;
let isExpanded = false; // On a narrow screen, the filters are hidden until a button is pressed.

export function works({ query, summary }) {
  const filters = filtersIn(query);
  const sort = choice(query, "sort", Object.keys(SORTS));
  const order = choice(query, "order", Object.keys(SORTS[sort][1]));
  const sorted = changed(filters, { sort, order });
  const path = `works?${changed(sorted, { offset: offsetIn(query), limit: PAGE })}`;
  const list = feed("works", path, { seconds: 3, slowest: 30, queued: true });
  // The reply may still be that to an earlier address. The controls follow the address, and all else the reply.
  const shown = queryOf(list.bodyPath ?? path);
  const listed = filtersIn(shown);
  const aside = sidebar(filters, list.body && listed);
  const results = h(
    "div",
    { key: "results", class: "results" },
    notice(list),
    h(
      "section",
      { id: "list", class: "card", "aria-label": "Results" },
      toolbar(list, sorted, changed(shown, { offset: null, limit: null })),
      list.body ? page(list, shown, offsetIn(query)) : feedPlaceholder(list),
    ),
    summary.body && list.failure?.status !== 400 && exportCard(shown, summary.body.prefix),
  );
  return [
    heading("Works", HINT, searchBox("Search titles", query, { prefix: true, addressFor })),
    chips(filters),
    !narrow.matches && skipLink("Skip to the filters", ".filters input"),
    // Beside the results, the filters come after them, or Tab would pass every box on its way to a work.
    h("div", { class: "browser" }, narrow.matches ? [aside, results] : [results, aside]),
    caveat(),
  ];
}

function addressFor(text) {
  return isIdentifier(text) && workAddress(text.trim());
}

function sidebar(filters, listed) {
  function expand(wanted) {
    isExpanded = wanted;
    redraw();
  }
  function onApply() {
    expand(false);
    document.querySelector("#total").focus();
  }
  const title = narrow.matches
    ? button({ "aria-expanded": isExpanded, onclick: () => expand(!isExpanded) }, "Filters")
    : "Filters";
  return h(
    "aside",
    { key: "filters", class: "card filters", "aria-label": "Filters" },
    h("h2", {}, title),
    // The boxes come first, so that counts which arrive late do not move them.
    (isExpanded || !narrow.matches) && [ranges(filters, onApply), facets(filters, listed)],
  );
}

function chips(filters) {
  // The button goes with its filter, so the focus needs another place.
  function remove(changes) {
    change(changes);
    (document.querySelector(".chips button") ?? document.querySelector("h1")).focus({ preventScroll: true });
  }

  function chip([name, value]) {
    const filter = filterNamed(name);
    const label = labelOf(filter, value);
    const onclick = () => remove({ [name]: filters.getAll(name).filter((other) => other !== value) });
    return button(
      { class: "chip", "aria-label": `Remove the filter ${filter.title}: ${label}`, onclick },
      h("span", {}, h("small", {}, filter.title), " ", h("bdi", {}, label)),
    );
  }

  const clear = () => remove(Object.fromEntries(FILTERS.map(({ name }) => [name, null])));
  return h(
    "div",
    { class: "chips", role: "group", "aria-label": "Active filters" },
    [...filters].map(chip),
    filters.size
      ? button({ class: "plain", onclick: clear }, "Clear all")
      : hint("No filters are set."),
  );
}

function toolbar({ body, isCurrent }, sorted, whole) {
  const sorts = Object.entries(SORTS).map(([code, [title]]) => [code, title]);
  const orders = Object.entries(SORTS[sorted.get("sort")][1]);
  return h(
    "header",
    {},
    h(
      "h2",
      { id: "total", tabindex: -1, "aria-busy": !isCurrent },
      body ? counted(body.total, "work") : "Works",
    ),
    body?.total > 0 && downloads("works", whole, ["csv", "ris", "jsonl"]),
    h(
      "div",
      { class: "sorting" },
      h("small", { "aria-hidden": true }, "Sort by"),
      select({ "aria-label": "Sort by", value: sorted.get("sort") }, sorts, (sort) => change({ sort, order: null })),
      select({ "aria-label": "Order", value: sorted.get("order") }, orders, (order) => change({ order })),
    ),
  );
}

function page({ body: { rows, total }, isCurrent, failure }, shown, wanted) {
  const from = failure ? offsetIn(shown) : wanted;
  if (!rows.length) return total ? pastTheEnd() : nothingFound(filtersIn(shown));
  return [
    h(
      "ol",
      { class: "works live", "aria-busy": !isCurrent },
      rows.map((work) => row(work, shown.get("sort"))),
    ),
    pager({
      first: offsetIn(shown),
      rows: rows.length,
      total,
      ...pagesAround(from, PAGE, total),
      onTurn: () => showCount(".results"),
    }),
    meanings([...new Set(rows.flatMap(({ reasons }) => reasons))]),
  ];
}

function nothingFound(filters) {
  const id = withoutStar(filters.get("q") ?? "");
  const link = h("a", { href: workAddress(id) }, `Open the work ${id}`);
  if (isIdentifier(id)) return placeholder(h("p", {}, link));
  return placeholder(filters.size ? "No work passes all of these filters." : "No works yet.");
}

function row(work, sort) {
  const { id, title, year, venue, citations, route, reasons, priority, lanes, since, status } = work;
  const [figureName, figure] = work.score === null ? ["priority", priority] : ["score", work.score];
  const routed = sort === "since" && since && `routed ${dateAndTime(since)}`;
  const details = [year && `${year}`, venue, citations && `cited ${count(citations)}×`, id, routed];
  return h(
    "li",
    { key: id },
    h("a", { href: workAddress(id), dir: "auto" }, title || h("em", {}, "No title")),
    h("p", { class: "details" }, joined(details.filter(Boolean).map((detail) => h("bdi", {}, detail)), " · ")),
    h(
      "p",
      { class: "tags" },
      reasons.map((reason) => [h("span", { title: meaningOf(reason) }, words(reason)), " "]),
      lanes.map((lane) => [h("span", { class: "lane" }, `Lane ${lane}`), " "]),
      status && status !== "unreviewed" && h("span", { "data-status": status }, words(status)),
    ),
    h(
      "p",
      { class: "standing" },
      routeLabel(route),
      figure !== null && h("span", {}, h("small", {}, ` ${figureName} `), h("b", {}, score(figure))),
    ),
  );
}

// The Venues and Institutions views. The server searches, sorts and pages them, so size costs nothing here.

import { change, changed, choice, listAddress, offsetIn } from "./address.js";
import { GROUPS, rankedBy } from "./columns.js";
import { h } from "./dom.js";
import { button } from "./elements.js";
import { feed } from "./feeds.js";
import { skipLink } from "./focus.js";
import { getPage } from "./paging.js";
import { caveat, feedPlaceholder, heading, notice, pager, pastTheEnd, placeholder } from "./parts.js";
import { searchBox } from "./search.js";
import { words } from "./words.js";

const COLUMNS = GROUPS.flatMap(({ columns }) => columns);
const SORTS = [...COLUMNS.map(({ key }) => key), "name"];

export const venues = ranking("venue", "Where the works were published.");
export const institutions = ranking("institution", "A work counts once for each of its institutions.");

function ranking(noun, subtitle) {
  const plural = `${noun}s`;
  return ({ query }) => {
    const sort = choice(query, "sort", SORTS);
    const order = choice(query, "order", sort === "name" ? ["asc", "desc"] : ["desc", "asc"]);
    const asked = changed("", { sort, order, q: query.get("q") || null, offset: offsetIn(query) });
    const page = feed(plural, `${plural}?${asked}`, { seconds: 5, ask: getPage });
    const { body } = page;
    // The headings describe the rows that are shown, which may still be the reply to an earlier query.
    const shown = Object.fromEntries(body?.query ?? asked);
    return [
      heading(words(plural), `${subtitle} Ranges are 95% intervals.`, searchBox(`Search ${plural}`, query)),
      notice(page),
      body?.rows.length && skipLink("Skip to the results", "tbody td a"),
      h(
        "div",
        { class: "card ranking" },
        whyThisOrder(noun, shown),
        h("div", { class: "scroller" }, table(noun, page, shown)),
        h("div", { role: "status" }, body ? whyEmpty(noun, body, shown) : feedPlaceholder(page)),
        pager({ ...body, rows: body?.rows.length, onTurn: showFirstRow }),
      ),
      caveat(),
    ];
  };
}

/** Scrolls only if the first row is out of sight, so that on a large screen Next stays under the pointer. */
function showFirstRow() {
  document.querySelector(".ranking thead").scrollIntoView({ block: "nearest" });
}

function whyThisOrder(noun, { sort, order }) {
  if (!COLUMNS.find(({ key }) => key === sort)?.isRatio) return null;
  const [end, example] =
    order === "desc" ? ["lower", "90 of 100 ranks above 5 of 5"] : ["upper", "10 of 100 ranks above 0 of 5"];
  const column = sort === "review_rate" ? `“${rankedBy(order).title}”, which is ` : "";
  return h(
    "p",
    { class: "order" },
    `Ordered by ${column}the ${end} end of the figure’s 95% interval, so ${example}. `,
    `${words(noun)}s with fewer than 5 works come last.`,
  );
}

function whyEmpty(noun, { rows, total }, { q }) {
  if (rows.length) return null;
  if (total) return pastTheEnd();
  return placeholder(q ? `No ${noun} has “${q}” in its name.` : `No ${noun}s yet.`);
}

function table(noun, { body, isCurrent }, { sort, order }) {
  const rank = sort === "review_rate" && rankedBy(order);
  const groups = rank ? [{ title: "Ordered by", columns: [rank] }, ...GROUPS] : GROUPS;
  const columns = groups.flatMap((group) => group.columns.map((each, index) => ({ ...each, first: !index })));

  function title({ key, title, first }) {
    const sorted = sort === key;
    const next = (sorted ? order === "desc" : key === "name") ? "asc" : "desc";
    const onclick = () => change({ sort: key, order: next });
    return h(
      "th",
      {
        key: title,
        scope: "col",
        class: first ? "first" : null,
        "aria-sort": sorted ? `${order}ending` : null,
      },
      key ? button({ onclick }, title) : title,
    );
  }

  function row(figures) {
    const own = { [noun]: figures.name ?? "" };
    const name = figures.name === null ? h("em", {}, `No ${noun}`) : h("bdi", {}, figures.name);
    const cells = columns.map(({ key, title, label = title, first, cell }) => {
      const isRank = key === (rank ? undefined : sort);
      const classes = `${first ? "first" : ""} ${isRank ? "sorted" : ""}`;
      return h("td", { class: classes, "data-label": label }, cell(figures, own));
    });
    // The name's link repeats the one under Works, so Tab passes over it.
    const link = h("a", { href: listAddress(own), tabindex: -1 }, name);
    return h("tr", { key: figures.name }, h("th", { scope: "row" }, link), cells);
  }

  const groupTitles = groups.map((group) =>
    h(group.title ? "th" : "td", { colspan: group.columns.length, class: "first" }, group.title),
  );
  return h(
    "table",
    { class: rank ? "ranked" : null, "aria-label": words(`${noun}s`), "aria-busy": !isCurrent },
    h(
      "thead",
      {},
      h("tr", { class: "groups" }, h("td", {}), groupTitles),
      h("tr", {}, [{ key: "name", title: words(noun) }, ...columns].map(title)),
    ),
    h("tbody", { class: "live" }, body?.rows.map(row)),
    h("tfoot", { class: "live" }, body?.nameless && row(body.nameless)),
  );
}

// The filters beside the list of works: for each, its values with their counts under all the other filters.

import { addressOf, change, changed } from "./address.js";
import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { feed } from "./feeds.js";
import { FILTERS, labelOf } from "./filters.js";
import { count } from "./format.js";

const FEW = 8;
const MORE = 30;
const COLLAPSED = { most: FEW, limit: 100, find: "" }; // `most` values are shown, of `limit` that are read.
const FIND_LIMIT = 1000;

// How far each facet is expanded. That does not change the list, so it is not part of the address.
const states = new Map();

/** A count can take a second, so only an open facet is asked for, and only once the list has answered. */
export function facets(filters, { isReady }) {
  return FILTERS.filter((filter) => filter.facet).map((filter) => {
    const state = stateOf(filter);
    const isOpen = state.isOpen ?? Boolean(filter.facet.open || filters.has(filter.name));
    const onclick = () => update(state, { ...COLLAPSED, isOpen: !isOpen });
    const chosen = filters.getAll(filter.name).length;
    const title = [filter.title, chosen && h("small", {}, ` ${chosen} chosen`)];
    return h(
      "section",
      { class: "facet", "data-filter": filter.name },
      h("h3", {}, button({ "aria-expanded": isOpen, onclick }, title)),
      isOpen && (isReady ? values(filter, filters, state) : hint("No counts yet.")),
    );
  });
}

function stateOf({ name }) {
  if (!states.has(name)) states.set(name, { ...COLLAPSED });
  return states.get(name);
}

function update(state, changes) {
  Object.assign(state, changes);
  redraw();
}

function values(filter, filters, state) {
  const { name, facet, none, value: valueOf = String } = filter;
  // Without its own filter, so that a second value can be added to the first.
  const asked = changed(filters, {
    [name]: null,
    by: name,
    sort: facet.sort,
    order: "desc",
    limit: state.limit,
  });
  const seconds = state.limit > FIND_LIMIT ? 600 : 15; // Thousands of rows are too heavy to refresh often.
  const { body, failure, isCurrent } = feed(`facet ${name}`, `counts?${asked}`, { seconds, queued: true });
  if (!body) return hint(failure?.error ?? "Counting…");

  const chosen = filters.getAll(name);
  const all = body.rows
    .map((row) => ({ value: row.name === null ? none : valueOf(row.name), works: row.works }))
    .filter(({ value }) => value !== undefined);
  const sought = folded(state.find).split(" ");
  const isSought = ({ value }) => sought.every((word) => folded(labelOf(filter, value)).includes(word));
  const found = state.find ? all.filter(isSought) : all;
  const shown = found.filter(({ value }, index) => index < state.most || chosen.some(sameAs(value)));
  const largest = found.reduce((most, { works }) => Math.max(most, works), 1);
  const unread = body.total - body.rows.length;

  function option({ value, works }) {
    const checked = chosen.some(sameAs(value));
    const others = chosen.filter((each) => !sameAs(value)(each));
    function onchange() {
      state.isOpen = true; // Or removing its last value would close the facet under the pointer.
      change({ [name]: checked ? others : [...others, value] });
    }
    const label = labelOf(filter, value);
    const only = addressOf("works", changed(filters, { [name]: value }));
    return h(
      "li",
      {
        key: value,
        class: name === "route" ? value : null,
        "--share": works / largest,
      },
      h("label", {}, h("input", { type: "checkbox", checked, onchange }), h("bdi", {}, label)),
      h("a", { href: only, tabindex: -1, title: `Only ${label}` }, count(works)),
    );
  }

  function showMore() {
    const most = Math.max(state.most, shown.length) + MORE;
    // Read ten times as many once all that were read are shown.
    const limit = most > found.length && unread ? Math.min(10 * state.limit, 100_000) : state.limit;
    update(state, { most, limit });
  }

  const finder = `Find ${filter.title.toLowerCase()}`;
  function oninput({ target }) {
    const find = target.value.trim();
    update(state, find ? { find, limit: Math.max(state.limit, FIND_LIMIT) } : COLLAPSED);
  }

  const left = found.length - shown.length;
  const more = state.find && !left ? `Look among ${count(unread)} rarer ones` : "Show more";
  return h(
    "div",
    { "aria-busy": !isCurrent },
    (body.total > 2 * FEW || state.find) &&
      h("input", { type: "search", placeholder: finder, "aria-label": finder, value: state.find, oninput }),
    h("ul", { class: "live" }, shown.map(option)),
    !shown.length && hint(state.find ? "No match." : "None among these works."),
    left + unread > 0 && button({ class: "plain", onclick: showMore }, more),
  );
}

/** Filters ignore letter case. */
function sameAs(value) {
  return (other) => other.toLowerCase() === value.toLowerCase();
}

/** In lower case and without accents. */
function folded(text) {
  return text
    .normalize("NFD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase();
}

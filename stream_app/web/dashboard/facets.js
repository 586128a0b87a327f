// The filters beside the list of works: for each, its values with their counts under all the other filters.

import { addressOf, change, changed, queryOf } from "./address.js";
import { HEADS } from "./codes.js";
import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { feed, isPaused } from "./feeds.js";
import { FILTERS, filtersIn, labelOf } from "./filters.js";
import { count } from "./format.js";
import { meanings } from "./meanings.js";
import { select } from "./parts.js";
import { answerWords, partsOf, questionText, questionWords } from "./questions.js";

const FEW = 8;
const MORE = 30;
// `most` values are shown, of `limit` that are read. So are those in `clicked`, which must not vanish.
const COLLAPSED = { most: FEW, limit: 100, find: "", clicked: [] };
const FIND_LIMIT = 1000;
const ONE_VOTE =
  "In the hybrid model Codex has no vote on this, so none of that model’s works match. " +
  "Category finds those to which Gemma said yes.";

// How far each facet is expanded. That does not change the list, so it is not part of the address.
const states = new Map();

/**
 * The boxes follow `filters`, and the counts are those of the list on the screen, whose filters are `listed`.
 * A count can take a second, so only an open facet is asked for, and only once the list has answered.
 */
export function facets(filters, listed) {
  return FILTERS.filter((filter) => filter.facet).map((filter) => {
    const state = stateOf(filter);
    const isOpen = state.isOpen ?? Boolean(filter.facet.open || filters.has(filter.name));
    const onclick = () => update(state, { ...COLLAPSED, isOpen: !isOpen });
    const chosen = filters.getAll(filter.name);
    // One range can tick many boxes, so its number would mislead.
    const summary = filter.without ? chosen.map((each) => labelOf(filter, each)).join(", ") : `${chosen.length} chosen`;
    const title = [filter.title, chosen.length && h("small", {}, ` ${summary}`)];
    return h(
      "section",
      { class: "facet", "data-filter": filter.name },
      h("h3", {}, button({ "aria-expanded": isOpen, onclick }, title)),
      isOpen && contentOf(filter.facet)(filter, filters, listed, state),
    );
  });
}

function contentOf(facet) {
  if (facet.questions) return answers;
  return facet.values ? uncounted : values;
}

function stateOf({ name }) {
  if (!states.has(name)) states.set(name, { ...COLLAPSED });
  return states.get(name);
}

function update(state, changes) {
  Object.assign(state, changes);
  redraw();
}

function uncounted(filter, filters, _, state) {
  const chosen = filters.getAll(filter.name);
  const option = (value) => h("li", { key: value }, box(filter, chosen, value, state));
  return h("div", {}, h("ul", {}, filter.facet.values.map(option)));
}

/** A menu of questions, and a box for each answer to the one that is picked. */
function answers(filter, filters, _, state) {
  const { choices, failure } = filter.facet.questions();
  if (!choices) return hint(isPaused() ? "Not read while the page is paused." : (failure?.error ?? "Loading…"));
  const chosen = [...new Set(filters.getAll(filter.name).map((value) => partsOf(value).join("=")))];
  const candidates = [state.question, ...chosen.map((value) => partsOf(value)[0]), ...choices.keys()];
  const question = (state.question = candidates.find((each) => choices.has(each)));
  const menu = [...choices.keys()].map((each) => [each, questionWords(each)]);
  const onPick = (picked) => update(state, { question: picked });
  function option(answer) {
    const value = `${question}=${answer}`;
    return h("li", { key: value }, box(filter, chosen, value, state, answerWords(question, answer)));
  }
  const hasOneVote = filter.name === "label" && HEADS.get(question) === false;
  return h(
    "div",
    {},
    select({ "aria-label": `${filter.title}: question`, value: question }, menu, onPick),
    questionText(question) && hint(h("bdi", {}, questionText(question))),
    h("ul", {}, choices.get(question).map(option)),
    hasOneVote && hint(ONE_VOTE),
    chosen.length > 1 && hint("A work needs only one of those that are chosen."),
  );
}

function box(filter, chosen, value, state, label = labelOf(filter, value)) {
  const checked = chosen.some((each) => leftOf(filter, each, value));
  function onchange() {
    state.isOpen = true; // Or removing its last value would close the facet under the pointer.
    state.clicked = [...state.clicked, value];
    const others = chosen.flatMap((each) => leftOf(filter, each, value) ?? each);
    change({ [filter.name]: checked ? others : [...others, value] });
  }
  return h("label", {}, h("input", { type: "checkbox", checked, onchange }), h("bdi", {}, label));
}

function values(filter, filters, listed, state) {
  if (!listed) return hint("No counts yet.");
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
  const { body, bodyPath, failure } = feed(`facet ${name}`, `counts?${asked}`, { seconds, queued: true });
  const whyNoCounts = isPaused() ? "Not counted while the page is paused." : failure?.error;
  if (!body) return hint(whyNoCounts ?? "Counting…");
  // The values of an earlier reply keep their place until the next one comes, but not their counts.
  const isOfList = `${filtersIn(queryOf(bodyPath))}` === `${changed(listed, { [name]: null })}`;

  const chosen = filters.getAll(name);
  const isChosen = (value) => chosen.some((each) => leftOf(filter, each, value));
  const read = body.rows
    .map((row) => ({ value: row.name === null ? none : valueOf(row.name), works: isOfList ? row.works : 0 }))
    .filter(({ value }) => value !== undefined);
  // A choice that is not among them still needs a box to untick.
  const unlisted = chosen.filter((each) => !read.some(({ value }) => leftOf(filter, each, value)));
  const all = [...read, ...unlisted.map((value) => ({ value, works: 0 }))];
  const sought = folded(state.find).split(" ");
  const isSought = ({ value }) => sought.every((word) => folded(labelOf(filter, value)).includes(word));
  const found = state.find ? all.filter(isSought) : all;
  const shown = found.filter(
    ({ value }, index) => index < state.most || isChosen(value) || state.clicked.includes(value),
  );
  const largest = found.reduce((most, { works }) => Math.max(most, works), 1);
  const unread = body.total - body.rows.length;

  function option({ value, works }) {
    const label = labelOf(filter, value);
    const only = addressOf("works", changed(listed, { [name]: value }));
    return h(
      "li",
      {
        key: value,
        class: name === "route" ? value : null,
        "--share": works / largest,
      },
      box(filter, chosen, value, state),
      works && h("a", { href: only, tabindex: -1, title: `Only ${label}` }, count(works)),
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
    { "aria-busy": !isOfList },
    (body.total > 2 * FEW || state.find) &&
      h("input", { type: "search", placeholder: finder, "aria-label": finder, value: state.find, oninput }),
    h("ul", { class: "live" }, shown.map(option)),
    isOfList
      ? !shown.length && hint(state.find ? "No match." : "None among these works.")
      : whyNoCounts && hint(whyNoCounts),
    left + unread > 0 && button({ class: "plain", onclick: showMore }, more),
    name === "reason" && meanings(shown.map(({ value }) => value)),
  );
}

/** The values that are left of a `choice` without `value`, or null if it does not include that value. */
function leftOf({ without }, choice, value) {
  if (choice.toLowerCase() === value.toLowerCase()) return []; // Filters ignore letter case.
  return without?.(choice, value) ?? null;
}

/** In lower case and without accents. */
function folded(text) {
  return text
    .normalize("NFD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase();
}

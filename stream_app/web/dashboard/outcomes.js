// The chart of the messages' outcomes: a stacked column for each harvest, day, week, month or year.
// The pointer or the arrow keys read one column.

import { change, choice, viewState } from "./address.js";
import { h, redraw } from "./dom.js";
import { compact, count } from "./format.js";
import { placeholder, select } from "./parts.js";
import { KEY_STEPS, roundUp } from "./trend.js";
import { OUTCOMES, words } from "./words.js";

const MOST_COLUMNS = 62;
const FEWEST_DAYS = 7; // With fewer, a column for each harvest says more.
const DAY = 86_400_000;

const dayOf = (time) => new Date(time).toISOString().slice(0, 10);

// Each period's `number` counts them through time, and its `title` names the one that has a number.
const PERIODS = {
  day: { number: (date) => date / DAY, title: (number) => dayOf(number * DAY) },
  week: {
    number: (date) => Math.floor((date / DAY + 3) / 7), // 1970 began three days after a Monday.
    title: (number) => `Week of ${dayOf((7 * number - 3) * DAY)}`,
  },
  month: {
    number: (date) => 12 * date.getUTCFullYear() + date.getUTCMonth(),
    title: (number) => dayOf(Date.UTC(Math.floor(number / 12), number % 12)).slice(0, 7),
  },
  year: { number: (date) => date.getUTCFullYear(), title: String },
};
const UNITS = ["harvest", ...Object.keys(PERIODS)];

/** The unit that shows all of `days` in the most detail. */
export function bestUnit(days) {
  const span = ({ number }) => number(new Date(days.at(-1).day)) - number(new Date(days[0].day)) + 1;
  if (span(PERIODS.day) < FEWEST_DAYS) return "harvest";
  return Object.keys(PERIODS).find((unit) => span(PERIODS[unit]) <= MOST_COLUMNS) ?? "year";
}

/** The sums of `days` for the latest periods, oldest first. A period with no messages has its column too. */
export function byPeriod(days, unit) {
  const { number, title } = PERIODS[unit];
  const numbers = days.map(({ day }) => number(new Date(day)));
  const first = Math.max(numbers[0], numbers.at(-1) - MOST_COLUMNS + 1);
  return Array.from({ length: numbers.at(-1) - first + 1 }, (_, index) => ({
    name: title(first + index),
    ...sumOf(days.filter((_, at) => numbers[at] === first + index)),
  }));
}

export function outcomesChart({ rows, days }, query) {
  const unit = choice(query, "by", [bestUnit(days), ...UNITS]);
  const columns = unit === "harvest" ? rows.toReversed() : byPeriod(days, unit);
  const hidden = query.getAll("hide");
  const picked = columns.find(({ name }) => name === viewState.column);
  const figures = picked ?? sumOf(columns);
  const ends = [...new Set([columns[0]?.name, columns.at(-1)?.name])];
  const scope = unit === "harvest" ? "All harvests on this page" : `All of these ${unit}s`;
  const set = (changes) => change({ ...changes, offset: query.get("offset") }); // The list stays as it is.

  function key(outcome) {
    const checked = !hidden.includes(outcome);
    const onchange = () => set({ hide: checked ? [...hidden, outcome] : hidden.filter((each) => each !== outcome) });
    const box = h("input", { type: "checkbox", checked, onchange });
    return h("label", { class: `tick ${outcome}` }, box, words(outcome), " ", h("b", {}, count(figures[outcome])));
  }

  const units = UNITS.map((each) => [each, `By ${each}`]);
  const drawn = OUTCOMES.filter((outcome) => !hidden.includes(outcome));
  return h(
    "section",
    { id: "outcomes", class: "card live" },
    h(
      "header",
      {},
      h("h2", {}, "Outcomes over time"),
      select({ "aria-label": "Columns", value: unit }, units, (by) => set({ by })),
    ),
    columns.length ? plot(columns, drawn, picked, ends, unit) : placeholder("No harvest is listed."),
    h("p", { class: "scope" }, picked?.name ?? scope),
    h("div", { class: "keys", role: "group", "aria-label": "Outcomes to draw" }, OUTCOMES.map(key)),
    h("p", { class: "unseen", "aria-live": "polite" }, picked && inWords(picked)),
  );
}

function plot(columns, drawn, picked, ends, unit) {
  const height = (column) => drawn.reduce((sum, outcome) => sum + column[outcome], 0);
  const top = roundUp(Math.max(...columns.map(height)));

  function pick(column) {
    if (viewState.column === column?.name) return;
    viewState.column = column?.name;
    redraw();
  }

  function onkeydown({ key }) {
    if (!KEY_STEPS[key]) return;
    const at = picked ? columns.indexOf(picked) + KEY_STEPS[key] : columns.length - 1;
    pick(columns[at] ?? picked);
  }

  const stack = (column) =>
    h(
      "div",
      { class: column === picked ? "picked" : null, onpointerenter: () => pick(column) },
      drawn.map((outcome) => column[outcome] && h("i", { class: outcome, "--share": column[outcome] / top })),
    );
  return h(
    "div",
    {
      class: "chart",
      role: "img",
      tabindex: 0,
      "aria-label": `Messages by ${unit}, ${ends.join(" to ")}. The arrow keys read each column.`,
      onkeydown,
      onpointerleave: ({ pointerType }) => void (pointerType === "touch" || pick(null)), // A finger always leaves.
      onblur: () => pick(null),
    },
    h("div", { class: "scale" }, [top, top / 2, 0].map((tick) => h("span", {}, compact(tick)))),
    h("div", { class: "stacks" }, columns.map(stack)),
    h("div", { class: "times" }, ends.map((name) => h("span", {}, name))),
  );
}

function sumOf(rows) {
  return Object.fromEntries(OUTCOMES.map((outcome) => [outcome, rows.reduce((sum, row) => sum + row[outcome], 0)]));
}

function inWords(column) {
  return `${column.name}: ${OUTCOMES.map((outcome) => `${count(column[outcome])} ${outcome}`).join(", ")}`;
}

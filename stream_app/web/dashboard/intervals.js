// Estimates as points with their intervals, and a teacher's confusion table. Both are real tables, so a
// screen reader gets every number, and passes over the drawing.

import { h } from "./dom.js";
import { hint } from "./elements.js";
import { count, counted, percent, points, roughCount } from "./format.js";
import { matrix } from "./heatmap.js";
import { roundUp } from "./trend.js";
import { words } from "./words.js";

const SCALE_ENDS = [0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1]; // Each has round quarters.
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** The scale that holds these rows' intervals: its `ticks`, and the `place` of a value on it, from 0 to 1. */
export function scaleOf(rows, format) {
  const most = Math.max(0, ...rows.flatMap(({ low, high }) => [-low, high]));
  let top = 1;
  if (format === roughCount) top = roundUp(Math.max(most, 40)); // So its quarters are whole.
  else if (format === percent || format === points) top = SCALE_ENDS.find((end) => most <= end) ?? 1;
  const bottom = format === points || rows.some(({ low }) => low < 0) ? -top : 0;
  const values = TICKS.map((at) => bottom + at * (top - bottom));
  const ticks = values.map((value) => ({ value, text: format(value).replace(/\.0(%?)$/, "$1") }));
  return { ticks, place: (value) => (value - bottom) / (top - bottom) };
}

/** An estimate and its interval, as in "1.3% (1.0% to 1.8%)". */
export function inFigures(row, format) {
  return `${format(row.estimate, row)} (${interval(row, format)})`;
}

function interval(row, format) {
  return `${format(row.low, row)} to ${format(row.high, row)}`;
}

/** The answered works behind a figure. The server gives an estimate a note where they are few. */
export function restsOn({ measure, estimate, note, works }) {
  const isOfWorks = ["count", "share", "difference"].includes(measure); // Then "7 works" could be the estimate.
  const number = isOfWorks ? `${count(works)} answered` : counted(works, "work");
  return note && estimate !== null ? `only ${number}` : number;
}

/**
 * A table of estimates on one scale. `line` gives the title of the line that a row belongs to, and `seriesOf` its
 * column. `series` maps each column to its title.
 */
export function estimatesTable(name, rows, { series, seriesOf = (row) => row.subject, line, format = percent }) {
  const { ticks, place } = scaleOf(rows, format);
  const notes = [...new Set(rows.filter(({ estimate }) => estimate === null).map(({ note }) => note))];
  const keys = Object.keys(series);

  function point(row, key) {
    if (row?.low == null) return h("span", {});
    const ends = { "--low": place(row.low), "--at": place(row.estimate), "--high": place(row.high) };
    return h("span", { class: `point ${key}${row.estimate === null ? " bare" : ""}`, ...ends });
  }

  function numbers(row, key) {
    const title = h("span", { class: `route ${key}`, "aria-hidden": true }, series[key]);
    if (!row) return h("td", {}, title, h("small", {}, "No vote"));
    const mark = h("small", {}, `No figure [${notes.indexOf(row.note) + 1}]`);
    return h(
      "td",
      { title: row.note },
      title,
      row.estimate === null ? mark : h("b", {}, format(row.estimate, row)),
      " ",
      row.low !== null && [h("small", {}, interval(row, format)), " "],
      h("small", { class: row.note ? "rests-on few" : "rests-on" }, restsOn(row)),
    );
  }

  const lines = [...Map.groupBy(rows, line)].flatMap(([title, some]) =>
    [...Map.groupBy(some, (row) => row.name)].map(([value, figures]) => {
      const [{ domain }] = figures;
      const each = (draw) => keys.map((key) => draw(figures.find((row) => seriesOf(row) === key), key));
      return h(
        "tr",
        { key: `${title} ${value}` },
        h("th", { scope: "row" }, title, domain && [" ", h("bdi", {}, domain)]),
        h("td", { class: "plot", "aria-hidden": true }, each(point)),
        each(numbers),
      );
    }),
  );
  const column = (key) => [h("span", { class: `route ${key}` }, series[key]), ", with 95% interval"];
  const head = h(
    "tr",
    {},
    h("th", { scope: "col" }, h("span", { class: "unseen" }, "Figure")),
    h("td", { class: "ticks", "aria-hidden": true }, h("div", {}, ticks.map(({ text }) => h("span", {}, text)))),
    keys.map((key) => h("th", { scope: "col" }, column(key))),
  );
  return [
    h(
      "table",
      { class: "estimates", "aria-label": name, "--zero": place(0) },
      h("thead", {}, head),
      h("tbody", {}, lines),
    ),
    notes.map((note, index) => hint(`[${count(index + 1)}] ${note}`)),
  ];
}

/** A cell's `href` lists its works. The share `largest` gets the darkest shade, so two tables can be compared. */
export function confusionTable(axis, teacher, labels, cells, largest) {
  function cellAt(i, j) {
    const label = labels[i];
    const answer = labels[j];
    const { estimate: share = 0, href } = cells.find((each) => each.label === label && each.answer === answer) ?? {};
    const title = `${teacher} ${words(label)}, people ${words(answer)}: ${percent(share)}`;
    return { value: share, text: href ? percent(share).replace("%", "") : "0", title, href };
  }

  const name = `${axis}: ${teacher}’s labels in rows, the people’s answers in columns, in % of all works`;
  const attributes = { "--labels": labels.length, "aria-label": name };
  return h(
    "div",
    { class: "scroller", role: "group", "aria-label": `${teacher}’s ${axis.toLowerCase()}` },
    matrix(attributes, { labels, across: "People", down: teacher, largest }, cellAt),
  );
}

// Estimates as points with their intervals, and a teacher's confusion table. Both are real tables, so a
// screen reader gets every number, and passes over the drawing.

import { h } from "./dom.js";
import { hint } from "./elements.js";
import { count, counted, percent } from "./format.js";
import { matrix } from "./heatmap.js";
import { words } from "./words.js";

const SCALE_ENDS = [0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1]; // Each has round quarters.
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/**
 * A table of estimates on one scale. `line` gives the title of the line that a row belongs to, and `seriesOf` its
 * column. `series` maps each column to its title.
 */
export function estimatesTable(name, rows, { series, seriesOf = (row) => row.subject, line, format = percent }) {
  const given = rows.filter(({ estimate }) => estimate !== null);
  const bottom = given.some(({ low }) => low < 0) ? -1 : 0;
  const top = format === percent ? SCALE_ENDS.find((end) => given.every(({ high }) => high <= end)) : 1;
  const place = (value) => (value - bottom) / (top - bottom);
  const notes = [...new Set(rows.filter(({ estimate }) => estimate === null).map(({ note }) => note))];
  const keys = Object.keys(series);

  function point(row, key) {
    if (row?.estimate == null) return h("span", {});
    const ends = { "--low": place(row.low), "--at": place(row.estimate), "--high": place(row.high) };
    return h("span", { class: `point ${key}`, ...ends });
  }

  function numbers(row, key) {
    const title = h("span", { class: `route ${key}`, "aria-hidden": true }, series[key]);
    if (!row) return h("td", {}, title, h("small", {}, "No vote"));
    const works = h("small", { class: "rests-on" }, counted(row.works, "work"));
    if (row.estimate === null) {
      return h("td", { title: row.note }, title, h("small", {}, `No figure [${notes.indexOf(row.note) + 1}]`), " ", works);
    }
    const span = h("small", {}, `${format(row.low)} to ${format(row.high)}`);
    return h("td", {}, title, h("b", {}, format(row.estimate)), " ", span, " ", works);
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
  const tick = (at) => bottom + at * (top - bottom);
  const ticks = TICKS.map((at) => h("span", {}, format(tick(at)).replace(".0%", "%")));
  const head = h(
    "tr",
    {},
    h("th", { scope: "col" }, h("span", { class: "unseen" }, "Figure")),
    h("td", { class: "ticks", "aria-hidden": true }, h("div", {}, ticks)),
    keys.map((key) => h("th", { scope: "col" }, h("span", { class: `route ${key}` }, series[key]), ", with 95% interval")),
  );
  return [
    h("table", { class: "estimates", "aria-label": name }, h("thead", {}, head), h("tbody", {}, lines)),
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

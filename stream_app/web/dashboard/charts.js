// Estimates drawn in SVG: a trend with its band, or intervals. Colours are attributes, so that a file needs no styles.

import { h, redraw } from "./dom.js";
import { hint } from "./elements.js";
import { counted } from "./format.js";
import { inFigures, restsOn, scaleOf } from "./intervals.js";

const FILE_WIDTH = 1000;
const MARGIN = 20;
const LINE = 17; // Of text.
const FONT = "Helvetica, Arial, sans-serif";
const LONGEST_GAP = 5; // In periods. A record's year can be any number, and an odd one must not squeeze the rest.
const DATA = { class: "data", color: "#2a5fd6", fill: "currentColor" };
const NOT_XML = /[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu;
const ruler = new OffscreenCanvas(0, 0).getContext("2d");

addEventListener("resize", redraw);

/** The trend for the page. It is drawn at the page's width, so that its text keeps its size. */
export function trendChart(chart) {
  const width = Math.max(260, (document.querySelector(".view")?.clientWidth ?? FILE_WIDTH) - 2 * MARGIN);
  const { height, content, notes } = trend(chart, width);
  const attributes = { class: "band-chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": chart.title };
  return [h("svg", attributes, content), hint(notes.join(" "))];
}

/** A chart that stands by itself, with its title, its `badges` and the `remarks` that a reader needs. */
export function chartFile(chart, isTrend, badges, remarks) {
  const width = FILE_WIDTH - 2 * MARGIN;
  const { height, content, notes } = (isTrend ? trend : intervals)(chart, width);
  const blocks = [
    paragraph(chart.title, width, { "font-size": 15, "font-weight": "bold" }),
    paragraph(badges.join(" · "), width, { fill: "#a85400", "font-weight": "bold" }),
    { height, content },
    paragraph([...notes, ...remarks].join(" "), width, { fill: "#5a6475" }),
  ];
  let y = MARGIN;
  const placed = blocks.map((block) => {
    y += block.height + 6;
    return h("g", { transform: `translate(${MARGIN} ${y - block.height - 6})` }, block.content);
  });
  const size = { width: FILE_WIDTH, height: y + MARGIN };
  return h(
    "svg",
    { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": FONT, "font-size": 12, fill: "#171d29" },
    h("title", {}, chart.title.replace(NOT_XML, " ")),
    h("rect", { ...size, fill: "#ffffff" }),
    placed,
  );
}

function trend({ rows, unit, format, years }, width) {
  const given = rows.filter(({ estimate }) => estimate !== null);
  const { ticks, place } = scaleOf(given, format);
  const left = 14 + 8 * Math.max(...ticks.map((tick) => tick.text.length));
  const y = (value) => 240 - 212 * place(value);

  // Each period has a slot. Those that no work of the sample has stay empty, and so does one before "No year".
  const steps = rows.map(({ name }, at) => (at ? (parseInt(name) - parseInt(rows[at - 1].name)) / years || 2 : 0));
  let slots = 0;
  const slotted = rows.map((row, at) => ({ ...row, slot: (slots += Math.min(steps[at], LONGEST_GAP + 1)) }));
  const room = 18 + 7 * Math.max(...rows.map(({ domain }) => domain.length));
  const pitch = (width - left - room) / slots || 0;
  const x = ({ slot }) => (width + left) / 2 + (slots && pitch * (slot - slots / 2));

  const runs = [];
  for (const row of slotted.filter(({ estimate }) => estimate !== null)) {
    if (runs.at(-1)?.at(-1).slot === row.slot - 1) runs.at(-1).push(row);
    else runs.push([row]);
  }
  const path = (run, end) => run.map((row) => `${x(row).toFixed(1)},${y(row[end]).toFixed(1)}`).join(" ");
  const band = (run) => [
    run.length > 1
      ? h("polygon", { points: `${path(run, "high")} ${path(run.toReversed(), "low")}`, opacity: 0.18 })
      : h("path", { d: `M${path(run, "high")}h4V${y(run[0].low)}h-8V${y(run[0].high)}Z`, opacity: 0.18 }),
    h("polyline", { points: path(run, "estimate"), fill: "none", stroke: "currentColor", "stroke-width": 2 }),
    run.map((row) => dot(row, x(row), y(row.estimate), format)),
  ];
  let named = Infinity; // Periods are named from the last one back, as far as there is room.
  const names = slotted.toReversed().filter((row) => named - x(row) >= room && (named = x(row)));
  const few = given.filter(({ note }) => note).map(({ domain, works }) => `${domain} (${works})`);
  const none = rows.filter((row) => !given.includes(row)).map(({ domain }) => domain);
  return {
    height: 284,
    content: [
      text(0, 12, unit),
      ticks.map(({ value }) => rule(left, y(value), width, y(value))),
      ticks.map((tick) => text(left - 8, y(tick.value) + 4, tick.text, "end")),
      names.toReversed().map((row) => [rule(x(row), 240, x(row), 246), text(x(row), 260, row.domain, "middle")]),
      text((width + left) / 2, 279, years > 1 ? `Periods of ${counted(years, "year")}` : "Year", "middle"),
      h("g", DATA, runs.map(band)),
    ],
    notes: [
      "The band joins 95% intervals.",
      steps.some((step) => step > LONGEST_GAP + 1) && "Long gaps are not to scale.",
      few.length > 0 && `Hollow points rest on few answered works: ${few.join(", ")}.`,
      none.length > 0 && `These have no answered work: ${none.join(", ")}.`,
    ].filter(Boolean),
  };
}

function intervals({ rows, unit, format, line }, width) {
  const { ticks, place } = scaleOf(rows, format);
  const x = (value) => 270 + 320 * place(value);
  let bottom = 4;
  const lines = rows.map((row) => {
    const name = paragraph(line(row), 245, {});
    const y = bottom + 9;
    bottom += name.height + 8;
    return [
      h("g", { transform: `translate(0 ${y - 9})` }, name.content),
      h(
        "g",
        DATA,
        h("rect", { x: x(row.low), y: y - 1.5, width: x(row.high) - x(row.low), height: 3, opacity: 0.55 }),
        row.estimate !== null && dot(row, x(row.estimate), y, format),
      ),
      text(610, y + 4, inFigures(row, format)),
      text(width, y + 4, restsOn(row), "end"),
    ];
  });
  const grid = ({ value, text: tick }) => [
    rule(x(value), 0, x(value), bottom, value ? undefined : "#8690a0"),
    text(x(value), bottom + 15, tick, "middle"),
  ];
  return {
    height: bottom + 40,
    content: [ticks.map(grid), text(430, bottom + 33, unit, "middle"), lines],
    notes: ["The lines are 95% intervals. At the right are the answered works that each rests on."],
  };
}

function dot(row, cx, cy, format) {
  const look = row.note ? { class: "few", fill: "#ffffff" } : {};
  const title = h("title", {}, `${inFigures(row, format)}, ${restsOn(row)}`);
  return h("circle", { cx, cy, r: 3.5, stroke: "currentColor", "stroke-width": 1.5, ...look }, title);
}

function rule(x1, y1, x2, y2, stroke = "#e2e5eb") {
  return h("line", { x1, y1, x2, y2, stroke });
}

function text(x, y, content, anchor) {
  return h("text", { x, y, "text-anchor": anchor }, content);
}

/** Text in lines of at most `width`, since SVG wraps none itself. */
function paragraph(content, width, look) {
  ruler.font = `${look["font-weight"] ?? ""} ${look["font-size"] ?? 12}px ${FONT}`;
  const lines = [];
  for (const word of content.replace(NOT_XML, " ").match(/\S{1,18}\s*/gu) ?? []) {
    if (lines.length && ruler.measureText(lines.at(-1) + word).width <= width) lines.push(lines.pop() + word);
    else lines.push(word);
  }
  const texts = lines.map((line, at) => text(0, 13 + LINE * at, line));
  return { height: LINE * lines.length, content: h("g", look, texts) };
}

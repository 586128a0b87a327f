// One figure now and over the last minutes. The pointer or the arrow keys read an earlier value.

import { viewState } from "./address.js";
import { h, redraw } from "./dom.js";
import { clock, compact } from "./format.js";
import { placeholder } from "./parts.js";

const SPANS = [60, 120, 300, 600];
const GAP_SECONDS = 5; // The line breaks where the server had no figures for longer.
export const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** Returns a function that draws the present value and the history. */
export function trend(field, { name, unit, format }) {
  let points = [];

  const end = () => points.at(-1)?.time;
  const span = () => SPANS.find((seconds) => seconds >= end() - points[0]?.time) ?? SPANS.at(-1);

  function pick(time) {
    const distance = (point) => Math.abs(point.time - time);
    viewState[field] = time ? points.toSorted((one, other) => distance(one) - distance(other))[0] : null;
    redraw();
  }

  /** The chart's description, and its content. */
  function plot(picked) {
    if (points.length < 2) return [`${name}: no history yet`, placeholder("No history yet.")];

    const values = points.map((point) => point[field]);
    const least = Math.min(...values);
    const most = Math.max(...values);
    const top = roundUp(most);
    const minutes = span() / 60;
    const place = (point) => [100 - (100 * (end() - point.time)) / span(), 100 - (100 * point[field]) / top];
    const [x, y] = place(picked ?? points.at(-1));
    return [
      `${name} in the last ${minutes} min: from ${format(least)} to ${format(most)} ${unit}`,
      h(
        "div",
        { class: "scale" },
        [top, top / 2, 0].map((tick) => h("span", {}, compact(tick))),
      ),
      h(
        "svg",
        {},
        ["0", "50%", "100%"].map((level) => h("line", { x2: "100%", y1: level, y2: level })),
        h(
          "svg",
          { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
          unbroken(points).map((run) => curve(run.map(place))),
        ),
        x >= 0 && h("circle", { cx: `${x}%`, cy: `${Math.max(y, 0)}%`, r: 4 }),
      ),
      h("div", { class: "times" }, h("span", {}, `${minutes} min earlier`), h("span", {}, clock(end()))),
    ];
  }

  const handlers = {
    onpointermove({ clientX, currentTarget }) {
      const area = currentTarget.querySelector("svg")?.getBoundingClientRect();
      if (area) pick(end() - (span() * (area.right - clientX)) / area.width);
    },
    onkeydown({ key }) {
      const step = KEY_STEPS[key] * Math.max(GAP_SECONDS, span() / 30);
      if (step) pick((viewState[field]?.time ?? end()) + step);
    },
    onpointerleave: () => pick(null),
    onblur: () => pick(null),
  };

  return (now, history) => {
    points = history.filter(
      (point) => point[field] !== null && history.at(-1).time - point.time <= SPANS.at(-1),
    );
    const picked = viewState[field];
    const value = h("strong", {}, format(picked ? picked[field] : now));
    const [description, ...content] = plot(picked);
    return h(
      "div",
      { id: field, class: "trend live" },
      h("h3", {}, name),
      h("p", { class: "reading" }, value, ` ${unit}`, picked && ` at ${clock(picked.time)}`),
      h("div", { class: "chart", role: "img", tabindex: 0, "aria-label": description, ...handlers }, content),
    );
  };
}

/** Rounds up to a number whose half is round too, for the scale's ticks. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** Splits the points at each gap. */
function unbroken(points) {
  const runs = [];
  points.forEach((point, index) => {
    if (!index || point.time - points[index - 1].time > GAP_SECONDS) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

function curve(places) {
  const line = `M${places.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}`;
  return [
    h("path", { class: "area", d: `${line}V100H${places[0][0]}Z` }),
    h("path", { class: "line", d: line }),
  ];
}

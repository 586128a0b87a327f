// The input, fanning out to the routes. A ribbon is as thick as its share.

import { h, placeholder } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { ROUTES, words } from "./words.js";

// In hundredths of the height. Each destination has room for its label, and then for its ribbon.
const ROOM = 14;
const RIBBONS = 100 - 4 * ROOM;
const THINNEST = 0.4;

export function flow(summary) {
  const total = summary.works + summary.dead_letters;
  if (!total) return placeholder("No records yet.");

  let above = 0;
  const destinations = [...ROUTES, "dead_letters"].map((code, index) => {
    const share = summary[code] / total;
    const [from, to] = [2 * ROOM + above, (index + 0.5) * ROOM + above];
    above += share * RIBBONS;
    return { code, share, from, to, thickness: share && Math.max(share * RIBBONS, THINNEST) };
  });

  return [
    h(
      "p",
      { class: "reading" },
      h("strong", {}, count(summary.works)),
      summary.works === 1 ? " work" : " works",
      summary.dead_letters && `, and ${counted(summary.dead_letters, "dead letter")}`,
    ),
    h(
      "div",
      { class: "flow" },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
        destinations.map(ribbon),
        h("rect", { class: "source", y: 2 * ROOM, width: 3, height: RIBBONS + THINNEST }),
      ),
      h("p", { "--top": `${2 * ROOM}%` }, "Input"),
      h(
        "ul",
        {},
        destinations.map((destination) => label(destination, summary[destination.code])),
      ),
    ),
    summary.stale &&
      h("p", { class: "hint" }, `Dropped as stale: ${counted(summary.stale, "older version")}.`),
    summary.unordered &&
      h(
        "p",
        { class: "hint" },
        `In doubtful order: ${counted(summary.unordered, "version")}. Harvesters should key by id.`,
      ),
  ];
}

function ribbon({ code, from, to, thickness }) {
  const [fromEnd, toEnd] = [from + thickness, to + thickness];
  return h(
    "g",
    { class: code },
    h("path", {
      d: `M3 ${from}C50 ${from} 50 ${to} 97 ${to}V${toEnd}C50 ${toEnd} 50 ${fromEnd} 3 ${fromEnd}Z`,
    }),
    h("rect", { x: 97, y: to, width: 3, height: thickness }),
  );
}

function label({ code, share }, number) {
  return h(
    "li",
    { "--height": `${ROOM + share * RIBBONS}%` },
    h("span", {}, words(code)),
    h("span", {}, h("strong", {}, count(number)), " ", h("small", {}, percent(share))),
  );
}

// The input, fanning out to the routes. A ribbon is as thick as its share of the works.

import { listAddress } from "./address.js";
import { h } from "./dom.js";
import { hint } from "./elements.js";
import { count, counted, percent } from "./format.js";
import { placeholder, worksLink } from "./parts.js";
import { ROUTES, words } from "./words.js";

// In hundredths of the height. Each route has room for its label, and then for its ribbon.
const ROOM = 18;
const RIBBONS = 100 - ROUTES.length * ROOM;
const SOURCE_TOP = (100 - RIBBONS) / 2;
const THINNEST = 0.4;

export function flow(summary) {
  if (!summary.works && !summary.dead_letters) return placeholder("No records yet.");

  let above = 0;
  const destinations = ROUTES.map((code, index) => {
    const share = summary[code] / (summary.works || 1);
    const from = SOURCE_TOP + above;
    const to = (index + 0.5) * ROOM + above;
    above += share * RIBBONS;
    return { code, share, from, to, thickness: share && Math.max(share * RIBBONS, THINNEST) };
  });

  return [
    h(
      "p",
      { class: "reading" },
      worksLink(summary.works, {}, [
        h("strong", {}, count(summary.works)),
        summary.works === 1 ? " work" : " works",
      ]),
      summary.dead_letters && `, and ${counted(summary.dead_letters, "dead letter")}`,
    ),
    h(
      "div",
      { class: "flow" },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
        destinations.map(ribbon),
        h("rect", { class: "source", y: SOURCE_TOP, width: 3, height: RIBBONS + THINNEST }),
      ),
      h("p", { "--top": `${SOURCE_TOP}%` }, "Input"),
      h(
        "ul",
        {},
        destinations.map((destination) => label(destination, summary[destination.code])),
      ),
    ),
    summary.stale &&
      hint(`Dropped as stale: ${counted(summary.stale, "older version")}.`),
    summary.unordered &&
      hint(
        `In doubtful order: ${counted(summary.unordered, "version")}. Harvesters should key by id.`,
      ),
  ];
}

function ribbon({ code, from, to, thickness }) {
  const fromEnd = from + thickness;
  const toEnd = to + thickness;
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
    h(
      number ? "a" : "div",
      { href: number ? listAddress({ route: code }) : null },
      h("span", {}, words(code)),
      " ",
      h("span", {}, h("strong", {}, count(number)), " ", h("small", {}, percent(share))),
    ),
  );
}

// The columns of the venue and institution tables, after the name.

import { h } from "./dom.js";
import { count, percent, score } from "./format.js";
import { worksLink } from "./parts.js";

/** A rate or a mean. The server ranks these by an end of their interval. */
const ratio = (key, title, format) => ({ key, title, isRatio: true, cell: (row) => format(row[key]) });

/** On a narrow screen a figure stands apart from its group's title, and has a `label` of its own. */
const agreement = (key, title) => ({ ...ratio(key, title, percent), label: `Same ${title.toLowerCase()}` });

/** A count of works. `own` is the filter for the row's name, and `filters` narrow that to the column. */
const works = (key, title, filters) => ({
  key,
  title,
  cell: (row, own) => worksLink(row[key], { ...own, ...filters }),
});

export const GROUPS = [
  {
    columns: [
      works("works", "Works", {}),
      { key: "review_rate", title: "Review rate", isRatio: true, cell: reviewRate },
    ],
  },
  {
    title: "Works by route",
    columns: [
      works("review", "Review", { route: "review" }),
      works("auto_accept", "Accept", { route: "auto_accept" }),
      works("insufficient_payload", "Insufficient", { route: "insufficient_payload" }),
    ],
  },
  {
    title: "Teachers agree on",
    columns: [
      agreement("domain_agreement", "Domain"),
      agreement("study_design_agreement", "Design"),
      agreement("genre_agreement", "Genre"),
    ],
  },
  {
    title: "Mean score",
    columns: [
      ratio("mean_disagreement", "Disagreement", score),
      ratio("mean_uncertainty", "Uncertainty", score),
      ratio("mean_spread", "Spread", score),
    ],
  },
  { columns: [works("retracted", "Retracted", { has: "retraction" })] },
];

/** The figure behind an order by review rate. It gets a column while the table is in that order. */
export function rankedBy(order) {
  const [title, end] =
    order === "desc" ? ["Rate at least", "review_rate_low"] : ["Rate at most", "review_rate_high"];
  return { title, cell: (row) => percent(row[end]) };
}

function reviewRate({ review_rate: rate, review_rate_low: low, review_rate_high: high }) {
  const at = (share) => `${100 * share}%`;
  const line = (name, from, to) => h("line", { class: name, x1: at(from), x2: at(to), y1: "50%", y2: "50%" });
  return h(
    "span",
    { class: "interval" },
    h(
      "svg",
      { "aria-hidden": true },
      line("track", 0, 1),
      line("range", low, high),
      h("circle", { cx: at(rate), cy: "50%", r: 3 }),
    ),
    h("span", {}, percent(rate)),
    " ",
    h("small", {}, `${count(100 * low)}–${count(100 * high)}%`),
  );
}

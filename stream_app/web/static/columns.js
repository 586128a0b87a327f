// The columns of the venue and institution tables, after the name.

import { h } from "./dom.js";
import { count, percent, score } from "./format.js";

const column = (key, title, format) => ({ key, title, cell: (row) => format(row[key]) });

export const GROUPS = [
  {
    columns: [
      column("works", "Works", count),
      { key: "review_rate", title: "Review rate", cell: reviewRate },
    ],
  },
  {
    title: "Works by route",
    columns: [
      column("review", "Review", count),
      column("auto_accept", "Accept", count),
      column("insufficient_payload", "Insufficient", count),
    ],
  },
  {
    title: "Teachers agree on",
    columns: [
      column("domain_agreement", "Domain", percent),
      column("study_design_agreement", "Design", percent),
      column("genre_agreement", "Genre", percent),
    ],
  },
  {
    title: "Mean score",
    columns: [
      column("mean_disagreement", "Disagreement", score),
      column("mean_uncertainty", "Uncertainty", score),
      column("mean_spread", "Spread", score),
    ],
  },
  { columns: [column("retracted", "Retracted", count)] },
];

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

// Shows the verdict, in the first card and in the bar that stays in view.

import { fact, h, render } from "./dom.js";
import { clock } from "./format.js";
import { verdictOf } from "./verdict.js";

const SIGNS = {
  good: "M7 12.5l3.5 3.5 6.5-7.5",
  busy: "M7.5 8l4 4-4 4M13 8l4 4-4 4",
  warning: "M12 6.5v6.5M12 17.2v.1",
  bad: "M8 8l8 8M16 8l-8 8",
  idle: "M9.5 8v8M14.5 8v8",
};

export function showHealth(state) {
  const { tone, headline, explanation, catchUp, outdated } = verdictOf(state);
  const { summary, seenAt } = state;
  const sign = h(
    "svg",
    { class: "sign", viewBox: "0 0 24 24", "aria-hidden": true },
    h("circle", { cx: 12, cy: 12, r: 12 }),
    h("path", { d: SIGNS[tone] }),
  );

  document.body.dataset.tone = tone;
  document.body.classList.toggle("outdated", outdated);
  if (summary) document.title = `${summary.prefix} · MétaCan triage`;
  render(document.querySelector("#headline"), sign, headline);
  render(document.querySelector("#explanation"), explanation);
  render(
    document.querySelector("#freshness"),
    sign,
    h("strong", {}, headline),
    seenAt && h("span", {}, `as of ${clock(seenAt)}`),
  );
  render(
    document.querySelector("#facts"),
    fact("Time to catch up", catchUp),
    fact("Deployment", summary?.prefix ?? "–"),
    fact(...workersOf(summary?.worker, Boolean(state.reply?.body))),
  );
}

function workersOf(worker, isCurrent) {
  if (worker?.processes === 0) return ["Workers", "Not run here"];
  const name = worker?.processes > 1 ? `These ${worker.processes} workers` : "This worker";
  return [name, isCurrent ? partitionsOf(worker) : "–"];
}

function partitionsOf({ ready, partitions }) {
  if (!ready) return "Not ready";
  if (!partitions.length) return "Standing by";
  if (partitions.length > 8) return `${partitions.length} partitions`;
  return `Partition${partitions.length > 1 ? "s" : ""} ${partitions.join(", ")}`;
}

// Shows the condition: in the bar that stays in view, in the overview's first card, and above other views.

import { h } from "./dom.js";
import { ago, clock } from "./format.js";
import { fact } from "./parts.js";

const SIGNS = {
  good: "M7 12.5l3.5 3.5 6.5-7.5",
  busy: "M7.5 8l4 4-4 4M13 8l4 4-4 4",
  warning: "M12 6.5v6.5M12 17.2v.1",
  caution: "M12 6.5v6.5M12 17.2v.1",
  bad: "M8 8l8 8M16 8l-8 8",
  idle: "M9.5 8v8M14.5 8v8",
};
const OTHER_WORKERS = { true: "Running elsewhere", false: "None running", null: "Not known" };

export function freshness({ tone, headline }, { time }) {
  return [
    sign(tone),
    h("strong", { "aria-live": "polite" }, headline),
    time && h("span", {}, ` as of ${clock(time)}`),
  ];
}

export function conditionPanel({ tone, headline, explanation, catchUp }, { body, failure, time }) {
  return h(
    "div",
    { class: "condition" },
    h("h2", { id: "headline" }, sign(tone), headline),
    h("p", { id: "explanation" }, explanation),
    h(
      "dl",
      { id: "facts", class: "facts" },
      fact("Time to catch up", catchUp),
      fact("Last input", lastInput(body?.last_input, time)),
      fact("Deployment", body?.prefix ?? "–"),
      fact(...workersOf(body ?? {}, Boolean(body && !failure))),
    ),
  );
}

export function troubleBanner({ tone, headline, explanation, isTrouble }) {
  const text = h("span", {}, h("strong", {}, `${headline}.`), ` ${explanation}`);
  return isTrouble && h("p", { class: "banner" }, sign(tone), text);
}

function sign(tone) {
  return h(
    "svg",
    { class: "sign", viewBox: "0 0 24 24", "aria-hidden": true },
    h("circle", { cx: 12, cy: 12, r: 12 }),
    h("path", { d: SIGNS[tone] }),
  );
}

function lastInput(time, now) {
  return time ? h("a", { href: "#harvests" }, h("time", { datetime: time }, ago(time, now))) : "–";
}

function workersOf({ worker, any_worker_is_running: isRunning }, isCurrent) {
  if (worker?.processes === 0) return ["Workers", isCurrent ? OTHER_WORKERS[isRunning] : "–"];
  const name = worker?.processes > 1 ? `These ${worker.processes} workers` : "This worker";
  return [name, isCurrent ? partitionsOf(worker) : "–"];
}

function partitionsOf({ ready, partitions }) {
  if (!ready) return "Not ready";
  if (!partitions.length) return "Standing by";
  if (partitions.length > 8) return `${partitions.length} partitions`;
  return `Partition${partitions.length > 1 ? "s" : ""} ${partitions.join(", ")}`;
}

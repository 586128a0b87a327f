// Connects each route of the API to the panels that show it.

import { agreement } from "./agreement.js";
import { poll, setPaused } from "./api.js";
import { lanes, reasons, tally } from "./counts.js";
import { placeholder, render } from "./dom.js";
import { flow } from "./flow.js";
import { count, rate } from "./format.js";
import { showHealth } from "./health.js";
import { startLookup } from "./lookup.js";
import { startRanking } from "./ranking.js";
import { trend } from "./trend.js";

const PANELS = {
  flow,
  lanes,
  reasons: (summary) => reasons(summary.reasons),
  "dead-letters": (summary) => tally(summary.dead_letter_codes, { none: "None.", colour: "dead_letters" }),
  models: (summary) => tally(summary.model_versions, { none: "None yet.", label: String }),
  warnings: (summary) => tally(summary.warnings, { none: "None." }),
};

const state = { reply: null, summary: null, seenAt: null, points: [], paused: false };
const showRate = trend("rate", { name: "Throughput", unit: "messages a second", format: rate });
const showLag = trend("lag", { name: "Lag", unit: "messages waiting", format: count });
const [axes, pause] = ["axes", "pause"].map((id) => document.getElementById(id));

function show() {
  const { summary, reply, points } = state;
  showHealth(state);
  showRate(summary?.rate, points);
  showLag(summary?.lag, points);
  for (const [id, panel] of Object.entries(PANELS)) {
    render(document.getElementById(id), summary ? panel(summary) : absent(reply));
  }
}

function absent(reply) {
  return placeholder(reply && reply.status !== 503 ? "No figures." : "Loading…");
}

poll(
  () => "summary",
  1,
  (reply) => {
    state.reply = reply;
    if (reply.body) [state.summary, state.seenAt] = [reply.body, Date.now() / 1000 - reply.body.age_seconds];
    show();
  },
);

poll(
  () => "history",
  2,
  ({ body }) => {
    state.points = body?.points ?? state.points;
    show();
  },
);

poll(
  () => "agreement",
  3,
  (reply) => {
    if (reply.body) render(axes, agreement(reply.body));
    else if (!axes.querySelector("article")) render(axes, absent(reply));
  },
);

pause.onclick = () => {
  state.paused = !state.paused;
  setPaused(state.paused);
  render(pause, state.paused ? "Resume" : "Pause");
  show();
};

startRanking("venue", "Ranges are 95% intervals. Rates and means sort by the cautious end of theirs.");
startRanking("institution", "A work counts once for each of its institutions.");
startLookup();
render(axes, absent());
show();

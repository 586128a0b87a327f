// The first view: whether the service keeps up, and where the works went.

import { barList, lanes, reasons } from "./bars.js";
import { h } from "./dom.js";
import { hint } from "./elements.js";
import { flow } from "./flow.js";
import { count, rate } from "./format.js";
import { recentFlag } from "./harvests.js";
import { conditionPanel } from "./health.js";
import { lookupForm } from "./lookup.js";
import { card, caveat, placeholder } from "./parts.js";
import { trend } from "./trend.js";
import { POOLED } from "./words.js";

const throughput = trend("rate", { name: "Throughput", unit: "messages a second", format: rate });
const lag = trend("lag", { name: "Lag", unit: "messages waiting", format: count });

export function overview({ summary, points, condition }) {
  const { body, failure } = summary;
  const noFigures = placeholder(failure && failure.status !== 503 ? "No figures." : "Loading…");
  const panel = (id, draw) => h("div", { id, class: "live" }, body ? draw(body) : noFigures);
  return [
    h("h1", { class: "unseen", tabindex: -1 }, "Overview"),
    h(
      "section",
      { id: "health", class: "card", "aria-label": "Health" },
      conditionPanel(condition, summary),
      throughput(body?.rate, points),
      lag(body?.lag, points),
    ),
    recentFlag(),
    caveat(),
    h(
      "div",
      { id: "routing" },
      card(
        "From input to routes",
        hint("A work counts once, however often it is sent."),
        panel("flow", flow),
      ),
      card("Reasons", hint("Works by rule. One work can meet several."), panel("reasons", reasons)),
      h(
        "div",
        { class: "stack" },
        card("Look up a work", lookupForm()),
        card("Lanes", panel("lanes", lanes)),
        card("Dead letters by cause", panel("dead-letters", deadLetters)),
        card("Model versions", panel("models", models), h("h2", {}, "Warnings"), panel("warnings", warnings)),
      ),
    ),
  ];
}

function deadLetters({ dead_letter_codes: counts }) {
  return barList(counts, { none: "None.", colour: "dead_letters" });
}

function models({ model_versions: counts }) {
  // The empty name also stands for having no prediction.
  const filters = (version) =>
    version !== POOLED && { model_version: version, ...(!version && { has: "prediction" }) };
  return barList(counts, { none: "None yet.", label: String, filters });
}

function warnings({ warnings: counts }) {
  return barList(counts, { none: "None.", filters: (warning) => ({ warning }) });
}

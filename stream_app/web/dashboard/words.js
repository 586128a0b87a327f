// Plain words for the service's codes.

import { sentenceCase } from "./format.js";

export const ROUTES = ["review", "auto_accept", "insufficient_payload"];
export const POOLED = "(all others)"; // Stands for many labels or versions, so no filter matches it.

const LANGUAGES = new Intl.DisplayNames("en", { type: "language", fallback: "none" });

const WORDS = new Map(
  Object.entries({
    auto_accept: "Auto-accept",
    flagged_insufficient: "Flagged as insufficient",
    single: "One reviewer",
    not_json: "Not JSON",
    not_metaresearch: "Not metaresearch",
    nonrandomized_trial: "Non-randomized",
    meta_analysis: "Meta-analysis",
    simulation_or_modeling: "Simulation",
    bench_or_experimental: "Bench",
    theoretical_or_conceptual: "Theoretical",
    design_other: "Other design",
    metaepi_narrow: "Meta-epidemiology, narrow",
    metaepi_broad: "Meta-epidemiology, broad",
    sts: "Science and technology studies",
    about_ca_system: "About Canada’s research system",
    about_ca_topic: "About a Canadian topic",
  }),
);

export function words(code) {
  return WORDS.get(code) ?? sentenceCase(code);
}

export function language(code) {
  const name = /^[a-z]{2,3}$/i.test(code) && LANGUAGES.of(code);
  return name ? `${name} (${code})` : code;
}

export function routeOf(reason) {
  if (reason === "no_objection") return "auto_accept";
  const insufficient = ["no_prediction", "title_too_short", "flagged_insufficient"];
  return insufficient.includes(reason) ? "insufficient_payload" : "review";
}

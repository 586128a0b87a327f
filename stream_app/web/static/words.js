// Plain words for the service's codes.

export const ROUTES = ["review", "auto_accept", "insufficient_payload"];

const WORDS = new Map(
  Object.entries({
    auto_accept: "Auto-accept",
    flagged_insufficient: "Flagged as insufficient",
    not_json: "Not JSON",
    not_metaresearch: "Not metaresearch",
    nonrandomized_trial: "Non-randomized",
    meta_analysis: "Meta-analysis",
    simulation_or_modeling: "Simulation",
    bench_or_experimental: "Bench",
    theoretical_or_conceptual: "Theoretical",
    design_other: "Other design",
  }),
);

export function words(code) {
  return WORDS.get(code) ?? code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

export function routeOf(reason) {
  if (reason === "no_objection") return "auto_accept";
  const insufficient = ["no_prediction", "title_too_short", "flagged_insufficient"];
  return insufficient.includes(reason) ? "insufficient_payload" : "review";
}

// The filters of the Works view. An entry here gives a filter its place in the address, its chip and its
// flag in the export command. With `facet`, it also gets a list of its values and their counts.

import { peoplesChoices, teachersChoices, termWords } from "./questions.js";
import { language, ROUTES, words } from "./words.js";
import { withoutYear, yearsLabel, yearValue } from "./years.js";

const CHANGES = ["new", "relabelled", "metadata", "policy"];
const PAIR = /^(\w+):("(?:[^"\\]|\\.)*"|[^:]*):(.*)$/s;

// `label` puts a value into words. `none` is the value that keeps the works which have none.
// A facet lists its `values` if the server does not count by it.
// A facet with `questions` offers the answers to the one that is picked.
// `value` gives the value for a name in the counts, where the two differ.
// `without` takes one value out of a range, for a filter that has ranges.
export const FILTERS = [
  { name: "q", title: "Title", flag: "search", label: (text) => `“${text.replace(/\*$/, "…")}”` },
  { name: "route", title: "Route", label: words, facet: { open: true } },
  { name: "reason", title: "Reason", label: words, facet: { open: true } },
  { name: "status", title: "Review status", label: words, facet: {} },
  { name: "answer", title: "People’s answer", label: termWords, facet: { questions: peoplesChoices } },
  { name: "label", title: "Both teachers’ label", label: termWords, facet: { questions: teachersChoices } },
  { name: "sample", title: "Sample", facet: {} },
  { name: "lane", title: "Lane", facet: {} },
  { name: "harvest", title: "Harvest", none: "", facet: {} },
  { name: "category", title: "Category", label: words, facet: {} },
  {
    name: "year",
    title: "Year",
    none: "none",
    label: yearsLabel,
    facet: { sort: "name" },
    value: yearValue,
    without: withoutYear,
  },
  { name: "lang", title: "Language", none: "", label: language, facet: {} },
  { name: "type", title: "Type", none: "", facet: {} },
  { name: "field", title: "Field", none: "", facet: {} },
  { name: "venue", title: "Venue", none: "", facet: {} },
  { name: "institution", title: "Institution", none: "", facet: {} },
  { name: "funder", title: "Funder", none: "", facet: {} },
  { name: "model_version", title: "Model version", none: "", facet: {} },
  { name: "warning", title: "Warning", label: words, facet: {} },
  { name: "change", title: "Latest change", label: words, facet: { values: CHANGES } },
  { name: "moved_from", title: "Moved from", label: words, facet: { values: ROUTES } },
  { name: "retitled", title: "Retitled since judged", label: words, facet: { values: ["yes", "no"] } },
  { name: "pair", title: "Labels", label: pair },
  { name: "has", title: "Has", label: (what) => `a ${what}` },
  { name: "min_priority", title: "Priority", label: (least) => `${least} or more` },
  { name: "since", title: "On its route since", label: (time) => `${time} or later` },
];

/** The filters in an address's query, without its order, its page or anything unknown. */
export function filtersIn(query) {
  const given = ({ name, none }) => [...new Set(query.getAll(name))].filter((value) => value || none === "");
  return new URLSearchParams(FILTERS.flatMap((filter) => given(filter).map((value) => [filter.name, value])));
}

export function filterNamed(name) {
  return FILTERS.find((filter) => filter.name === name);
}

export function labelOf({ none, label = String }, value) {
  return value === none ? "None" : label(value);
}

function pair(value) {
  const [axis, codex, gemma] = value.match(PAIR)?.slice(1) ?? [];
  const plain = (label) => words(label.replace(/^"(.*)"$/s, "$1"));
  return axis ? `${words(axis)}: Codex ${plain(codex)}, Gemma ${plain(gemma)}` : value;
}

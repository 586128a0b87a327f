// The filters that are typed in rather than picked from a list.

import { change } from "./address.js";
import { h } from "./dom.js";

const FIELDS = [
  {
    name: "year",
    title: "Years",
    placeholder: "2015-2020",
    pattern: "\\s*(\\d{1,4}-?\\d{0,4}|-\\d{1,4})\\s*",
  },
  {
    name: "min_priority",
    title: "Least priority",
    type: "number",
    min: 0,
    max: 1,
    step: "any",
    placeholder: "0 to 1",
  },
  { name: "since", title: "On its route since (UTC)", type: "date" },
];

export function ranges(filters) {
  const years = filters.getAll("year");
  const shown = {
    year: years.length === 1 && years[0] !== "none" ? years[0] : "",
    min_priority: filters.get("min_priority") ?? "",
    since: filters.get("since")?.match(/^\d{4}-\d\d-\d\d/)?.[0] ?? "",
  };

  // A field cannot show all that an address can hold, such as a time of day, so only edits are applied.
  function onsubmit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, text]) => [name, text.trim()]);
    const edited = typed.filter(([name, text]) => text !== shown[name]);
    change(Object.fromEntries(edited.map(([name, text]) => [name, text || null])));
  }

  return h(
    "form",
    { class: "ranges", onsubmit },
    FIELDS.map(({ title, ...input }) =>
      h("label", {}, title, h("input", { ...input, value: shown[input.name], autocomplete: "off" })),
    ),
    h("button", {}, "Apply"),
  );
}

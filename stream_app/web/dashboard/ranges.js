// The filters that are typed in rather than picked from a list.

import { change, viewState } from "./address.js";
import { h, redraw } from "./dom.js";
import { readYears } from "./years.js";

// `show` puts a filter's values into its box. `read` gives the `values` in a box, or a `problem`.
const FIELDS = [
  {
    name: "year",
    title: "Years",
    placeholder: "2015–2020",
    show: (values) => values.join(", "),
    read: ({ value }) => readYears(value),
  },
  {
    name: "min_priority",
    title: "Least priority",
    placeholder: "0 to 1",
    inputmode: "decimal",
    show: ([least = ""]) => least,
    read: readPriority,
  },
  {
    name: "since",
    title: "On its route since (UTC)",
    type: "date",
    max: "9999-12-31",
    show: ([time]) => time?.match(/^\d{4}-\d\d-\d\d/)?.[0] ?? "",
    read: ({ value, validity }) =>
      validity.valid ? { values: value || null } : { problem: "Give a whole date, with its day, month and year." },
  },
];

function readPriority({ value }) {
  if (!value.trim()) return { values: null };
  const plain = value.normalize("NFKC").trim().replace(",", ".");
  const least = Number(plain.match(/^(?:priority|>=|≥|at least)?\s*([\d.]+)\s*(?:\+|or more)?$/i)?.[1]);
  return least <= 1 ? { values: `${least}` } : { problem: "Write a priority from 0 to 1, like 0.5." };
}

/** The form. It applies nothing while a box is refused, and otherwise calls `onApply`. */
export function ranges(filters, onApply) {
  const fields = FIELDS.map(({ show, ...field }) => ({ ...field, value: show(filters.getAll(field.name)) }));
  // A box is filled anew when its filter changes, which ends its refusal.
  const refusals = viewState.refusals?.filter((each) => fields.some(isRefusedBy(each))) ?? [];
  viewState.refusals = refusals;

  function onsubmit(event) {
    event.preventDefault();
    const boxes = event.target.elements;
    // A box cannot show all that an address can hold, such as a time of day, so only edits are applied.
    const edited = fields
      .filter(({ name, value }) => boxes[name].value.trim() !== value || !boxes[name].validity.valid)
      .map((field) => ({ ...field, ...field.read(boxes[field.name]) }));
    viewState.refusals = edited.filter(({ problem }) => problem);
    redraw();
    if (viewState.refusals.length) {
      boxes[viewState.refusals[0].name].focus();
      event.target.scrollIntoView({ block: "nearest" });
    } else {
      change(Object.fromEntries(edited.map(({ name, values }) => [name, values])));
      onApply();
    }
  }

  function box({ title, read, ...input }) {
    const { problem } = refusals.find(({ name }) => name === input.name) ?? {};
    const id = `${input.name}-problem`;
    function oninput() {
      viewState.refusals = refusals.filter(({ name }) => name !== input.name);
      redraw();
    }
    const validity = problem && { "aria-invalid": true, "aria-describedby": id, oninput };
    return [
      h("label", {}, title, h("input", { ...input, ...validity, autocomplete: "off" })),
      problem && h("small", { id, role: "alert" }, problem),
    ];
  }

  return h("form", { class: "ranges", novalidate: "", onsubmit }, fields.map(box), h("button", {}, "Apply"));
}

function isRefusedBy(refusal) {
  return ({ name, value }) => name === refusal.name && value === refusal.value;
}

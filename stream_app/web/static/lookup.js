// Where one work is, and why.

import { get } from "./api.js";
import { fact, h, render } from "./dom.js";
import { score } from "./format.js";
import { words } from "./words.js";

export function startLookup() {
  const [form, input, result] = ["lookup", "work-id", "work"].map((id) => document.getElementById(id));
  let latest;

  form.onsubmit = async (event) => {
    event.preventDefault();
    render(result, h("p", { class: "hint" }, "Looking…"));
    const request = (latest = get(`works/${encodeURIComponent(input.value.trim())}`));
    const { body, error, status } = await request;
    if (request !== latest) return;
    input.ariaInvalid = status === 400;
    render(result, body ? found(body) : h("p", { class: "problem" }, error));
  };
}

function found({ id, route, reasons, priority, revision, lanes }) {
  return h(
    "dl",
    { class: "facts" },
    fact(id, h("span", { class: `route ${route}` }, words(route))),
    fact("Reasons", reasons.map(words).join(", ")),
    priority !== null && fact("Priority", score(priority)),
    lanes.length > 0 && fact("Lanes", lanes.join(", ")),
    fact("Revision", `${revision}`),
  );
}

// The command that prints the works of a list.

import { viewState } from "./address.js";
import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { filterNamed, filtersIn } from "./filters.js";
import { card } from "./parts.js";
import { ROUTES } from "./words.js";

const DEFAULT_PREFIX = "metacan";
const HINT = "Add the --broker or --data-dir that you give to other commands. This page does not know them.";

export function exportCard(query, prefix) {
  const command = commandFor(query, prefix);

  async function onclick() {
    getSelection().selectAllChildren(document.getElementById("command"));
    try {
      await navigator.clipboard.writeText(command);
      viewState.copied = command;
    } catch {
      // A page that is served over plain HTTP from another machine has no `navigator.clipboard`.
      viewState.copied = document.execCommand("copy") && command;
    }
    redraw();
  }

  return card(
    "The same works from the command line",
    h(
      "div",
      { class: "command" },
      h("code", { id: "command" }, command),
      button({ "aria-live": "polite", onclick }, viewState.copied === command ? "Copied" : "Copy"),
    ),
    hint(HINT),
  );
}

function commandFor(query, prefix) {
  const filters = filtersIn(query);
  const routes = filters.getAll("route");
  const only = routes.length === 1 && ROUTES.includes(routes[0]) && routes[0];
  const options = [...filters]
    .filter(([name]) => name !== "route" || !only)
    .map(([name, value]) => option(filterNamed(name).flag ?? name.replaceAll("_", "-"), value));
  const sort = query.get("sort");
  if (sort.startsWith("score:") && query.get("order") === "desc") options.push(option("sort", sort));
  if (prefix !== DEFAULT_PREFIX) options.push(option("prefix", prefix));
  return ["metacan-stream export", only || "all", ...options, "--format csv"].join(" ");
}

/** Whatever the value holds, a POSIX shell passes it on as text, and the command takes it for a value. */
function option(flag, value) {
  const quoted = /^[\w.:/-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
  return `--${flag}${value === "" || value.startsWith("-") ? "=" : " "}${quoted}`;
}

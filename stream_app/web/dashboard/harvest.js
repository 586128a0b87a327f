// One harvest's page: what became of its messages, what they changed, and the files that they came from.

import { listAddress, refusalsAddress, viewState } from "./address.js";
import { barList } from "./bars.js";
import { h, redraw } from "./dom.js";
import { button, hint, joined } from "./elements.js";
import { feed } from "./feeds.js";
import { count, counted, inUtc } from "./format.js";
import { FEWER, harvestCount, REVISIONS } from "./harvests.js";
import { card, fact, feedPlaceholder, heading, notice, routeLabel, simpleTable, worksLink } from "./parts.js";
import { refusedMessages } from "./refused.js";
import { meaningOf, OUTCOMES, words } from "./words.js";

const FEW_FILES = 10;
const DIGEST_SHOWN = 12;
const OUTCOME_MEANINGS = {
  new: "The work was on no route.",
  revised: "It replaced another version.",
  unchanged: "It repeated what was known.",
  stale: "A newer message came first.",
  withdrawn: "It took a work off its route.",
  refused: "It became a dead letter.",
};

export function harvestPage({ item, query }) {
  const [name, part] = item.split("/");
  if (part === "refusals") return refusedMessages(name, query);

  const found = feed("harvest", `harvests/${encodeURIComponent(name)}`, { seconds: 5 });
  const all = h("a", { href: "#harvests" }, "All harvests");
  const harvest = found.isCurrent && found.body;
  if (!harvest) return [heading(`Harvest ${name}`, all), h("div", { class: "card" }, feedPlaceholder(found))];

  const { first, last, flags, changes, refusals } = harvest;
  const [from, to] = [first, last].map(inUtc);
  const works = h("a", { href: listAddress({ harvest: name }) }, "Its current works");
  const causes = { none: "None.", colour: "dead_letters", address: (code) => refusalsAddress(name, code) };
  return [
    heading(`Harvest ${name}`, joined([`${from}${from === to ? "" : ` to ${to}`} UTC`, works, all], " · ")),
    notice(found),
    flags.length && h("ul", { id: "flags", class: "notice" }, flags.map((code) => flag(code, harvest))),
    h(
      "div",
      { id: "harvest-report", class: "live" },
      card("Outcomes", outcomes(harvest)),
      card(
        "Changes by question",
        headline(harvest, "relabelled"),
        hint("A teacher gave them another label or vote. One work can change on several questions."),
        barList(changes, { none: "", colour: "revised", most: Infinity }),
      ),
      h(
        "div",
        {},
        card("Moves between routes", headline(harvest, "moved"), moves(harvest)),
        card("Refusals by cause", barList(refusals, causes)),
      ),
    ),
    h("p", { class: "caveat" }, FEWER, " Unchanged, stale and withdrawn messages have no works to open."),
    h("section", { id: "files", class: "card live" }, h("h2", {}, "Files"), files(harvest.files)),
  ];
}

function flag(code, { new_model_versions: versions }) {
  const named = versions.map((version) => h("bdi", {}, version));
  const which = code === "new_model" && [" It brought ", joined(named, ", "), "."];
  return h("li", { key: code }, h("strong", {}, `${words(code)}.`), ` ${meaningOf(code)}`, which);
}

function outcomes(harvest) {
  const { messages } = harvest;
  const outcome = (code) =>
    h(
      "li",
      { class: code, "--share": harvest[code] / (messages || 1) },
      h("span", {}, words(code), h("small", {}, OUTCOME_MEANINGS[code])),
      h("b", {}, harvestCount(harvest, code)),
    );
  return [
    h("p", { class: "reading" }, h("strong", {}, count(messages)), messages === 1 ? " message" : " messages"),
    !messages && hint("No worker has handled a message of it. Its files may only have been marked as taken."),
    h("ul", { class: "statuses" }, OUTCOMES.map(outcome)),
  ];
}

function headline(harvest, column) {
  return h("p", { class: `reading ${column}` }, h("strong", {}, harvestCount(harvest, column)), ` ${column}`);
}

function moves({ name, moves: byRoute }) {
  const move = (from, to, number) =>
    fact(
      [routeLabel(from), " to ", routeLabel(to)],
      worksLink(number, { harvest: name, change: REVISIONS, moved_from: from, route: to }),
    );
  const each = Object.entries(byRoute).map(([from, counts]) => Object.entries(counts).map((to) => move(from, ...to)));
  return each.length && h("dl", { id: "moves", class: "facts" }, each);
}

function files(taken) {
  if (!taken.length) return hint("None. Its messages came from a program, or from standard input.");
  const row = ({ name, records, sha256 }) =>
    h(
      "tr",
      { key: sha256 },
      h("th", { scope: "row" }, h("bdi", {}, name)),
      h("td", {}, count(records)),
      h("td", { title: sha256 }, h("code", {}, `${sha256.slice(0, DIGEST_SHOWN)}…`)),
    );
  const shown = viewState.hasAllFiles ? taken : taken.slice(0, FEW_FILES);
  function onclick() {
    viewState.hasAllFiles = !viewState.hasAllFiles;
    redraw();
  }
  const title = viewState.hasAllFiles ? "Show fewer" : `Show all ${counted(taken.length, "file")}`;
  return [
    simpleTable("strata", ["File", "Records", "SHA-256"], shown.map(row)),
    taken.length > FEW_FILES && button({ onclick }, title),
  ];
}

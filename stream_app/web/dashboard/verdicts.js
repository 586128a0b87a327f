// What people have reviewed so far, and where they disagree. No reply has a reviewer's name or note.

import { workAddress } from "./address.js";
import { barList } from "./bars.js";
import { h } from "./dom.js";
import { hint } from "./elements.js";
import { feed } from "./feeds.js";
import { count, counted, percent } from "./format.js";
import { card, fact, feedPlaceholder, heading, notice, placeholder, routeLabel, worksLink } from "./parts.js";
import { ROUTES, words } from "./words.js";

const CONFLICTS_SHOWN = 10;
const MEANINGS = {
  agreed: "Two or more reviewers gave the same answers.",
  adjudicated: "An adjudicator has ruled.",
  single: "A question has one reviewer’s answer.",
  unresolved: "The answer to a question is “unsure”.",
  conflict: "Reviewers differ, and nobody has ruled.",
};
const REVIEWED = Object.keys(MEANINGS);

export function verdicts({ summary }) {
  const totals = summary.body?.verdicts;
  const statuses = feed("statuses", "counts?by=status", { seconds: 2, slowest: 30, queued: true });
  const path = `works?status=conflict&limit=${CONFLICTS_SHOWN}`;
  const open = feed("conflicts", path, { seconds: 3, slowest: 30, queued: true });
  const synthetic = totals?.synthetic && `The answers on ${counted(totals.synthetic, "work")} are synthetic.`;
  return [
    heading("Verdicts", "What people have reviewed so far, and where they disagree."),
    notice(statuses),
    synthetic && h("p", { class: "notice" }, synthetic),
    h(
      "div",
      { id: "reviewed", class: "live" },
      card("Progress", panel("progress", statuses, progress)),
      h(
        "div",
        {},
        card("Open conflicts", panel("conflicts", open, conflicts)),
        totals && card("Verdicts received", h("div", { id: "received" }, received(totals))),
      ),
    ),
  ];
}

function panel(id, source, draw) {
  return h("div", { id }, source.body ? draw(source.body) : feedPlaceholder(source));
}

function progress({ works, rows }) {
  const of = (status, column) => rows.find((row) => row.name === status)?.[column] ?? 0;
  const sum = (statuses, column) => statuses.reduce((total, status) => total + of(status, column), 0);
  const reviewed = sum(REVIEWED, "works");
  if (!reviewed) {
    const how = "“metacan-stream export review --ask QUESTION” makes a sheet, and “verdicts import” takes it back.";
    return placeholder(h("p", {}, "No work has been reviewed yet."), hint(how));
  }

  const statusRow = (status) =>
    h(
      "li",
      { "data-status": status, "--share": of(status, "works") / reviewed },
      h("span", {}, h("strong", {}, words(status)), h("small", {}, MEANINGS[status])),
      h("b", {}, worksLink(of(status, "works"), { status })),
    );
  function routeRow(route) {
    const done = sum(REVIEWED, route);
    const left = of("unreviewed", route);
    return fact(
      routeLabel(route),
      worksLink(done, { route, status: REVIEWED }),
      " reviewed, ",
      worksLink(left, { route, status: "unreviewed" }),
      " not",
    );
  }
  return [
    h(
      "p",
      { class: "reading" },
      worksLink(reviewed, { status: REVIEWED }, h("strong", {}, count(reviewed))),
      " of ",
      worksLink(works, {}, counted(works, "work")),
      ` reviewed (${percent(reviewed / works)})`,
    ),
    h("ul", { class: "statuses" }, REVIEWED.map(statusRow)),
    h("dl", { class: "facts" }, ROUTES.map(routeRow)),
  ];
}

function conflicts({ total, rows }) {
  if (!total) return hint("None.");
  const row = ({ id, title }) => h("li", { key: id }, h("a", { href: workAddress(id), dir: "auto" }, title || id));
  return [
    hint(
      worksLink(total, { status: "conflict" }, counted(total, "work")),
      ", by priority. “metacan-stream verdicts conflicts” writes the adjudicator’s sheet.",
    ),
    h("ul", {}, rows.map(row)),
  ];
}

function received({ messages, dead_letter_codes: codes, lag }) {
  return [
    h(
      "dl",
      { class: "facts" },
      fact("New or changed", count(messages.new)),
      fact("Repeated or outdated", count(messages.known)),
      fact("Refused", count(messages.refused)),
      fact("Waiting for a worker", count(lag)),
    ),
    messages.refused > 0 && [
      barList(codes, { colour: "dead_letters" }),
      hint("“metacan-stream export dead_letter --verdicts” says why each was refused."),
    ],
  ];
}

// The works behind a count or a confusion cell of a sample. The Works view cannot list them, since it has
// each work as it is now, and a sample has it as it was drawn.

import { addressOf, changed, listAddress, offsetIn, queryOf, workAddress } from "./address.js";
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { showCount } from "./focus.js";
import { count, counted } from "./format.js";
import { feedPlaceholder, heading, notice, pager, pagesAround, pastTheEnd, placeholder, routeLabel } from "./parts.js";
import { words } from "./words.js";

export const STAGES = { finished: "Finished", conflict: "In conflict", started: "Started", unreviewed: "Unreviewed" };

const PAGE = 25;
const FILTERS = ["stratum", "progress", "question", "teacher", "label", "answer"];

export function sampleWorksAddress(sample, filters) {
  return addressOf("accuracy/works", changed("", { sample, ...filters }));
}

/** A number of a sample's works, as a link to the list of them. A zero has no list to open. */
export function sampleWorksLink(number, sample, filters, text = count(number)) {
  return number ? h("a", { href: sampleWorksAddress(sample, filters) }, text) : text;
}

export function stageLabel(stage) {
  return h("span", { class: `route stage-${stage}` }, STAGES[stage]);
}

export function sampleWorks({ query }) {
  const sample = query.get("sample") ?? "";
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name)]));
  const offset = offsetIn(query);
  const path = `samples/${encodeURIComponent(sample)}/works?${changed("", { ...filters, offset, limit: PAGE })}`;
  const found = feed(sampleWorksAddress(sample, filters), path, { seconds: 5 });
  const shownOffset = offsetIn(queryOf(found.bodyPath ?? path)); // The reply may be that to an earlier page.
  const subtitle = [
    "Titles, routes and labels are those of the draw. ",
    h("a", { href: addressOf("accuracy", changed("", { sample })) }, "Back to its figures"),
    " · ",
    h("a", { href: listAddress({ sample }) }, "Filter or download all its works"),
  ];
  return [
    heading(`Works of the sample ${sample}`, subtitle),
    notice(found),
    h(
      "section",
      { id: "sample-works", class: "card live", "aria-busy": !found.isCurrent },
      found.body ? list(found.body, filters, shownOffset) : feedPlaceholder(found),
    ),
  ];
}

function list({ total, rows }, { stratum, progress, question, teacher, label, answer }, offset) {
  const chosen = [
    stratum && (rows[0]?.stratum_title ?? stratum),
    STAGES[progress],
    question && `${words(question)}: ${words(teacher)} ${words(label)}, people ${words(answer)}`,
  ];
  const title = h("h2", { id: "total", tabindex: -1 }, [counted(total, "work"), ...chosen].filter(Boolean).join(" · "));
  if (!rows.length) return [title, total ? pastTheEnd() : placeholder("There are none now.")];
  return [
    title,
    h("ol", { class: "works" }, rows.map(row)),
    pager({
      first: offset,
      rows: rows.length,
      total,
      ...pagesAround(offset, PAGE, total),
      onTurn: () => showCount("#sample-works"),
    }),
  ];
}

function row({ id, title, route, stratum_title: stratum, progress }) {
  return h(
    "li",
    { key: id },
    h("a", { href: workAddress(id), dir: "auto" }, title || id),
    h("p", { class: "details" }, `${id} · Stratum `, h("bdi", {}, stratum)),
    h("p", { class: "standing" }, routeLabel(route), stageLabel(progress)),
  );
}

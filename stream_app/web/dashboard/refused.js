// The messages of a harvest that were refused, each with its cause and where it came from.

import { change, changed, harvestAddress, offsetIn, queryOf } from "./address.js";
import { h } from "./dom.js";
import { downloads } from "./downloads.js";
import { joined } from "./elements.js";
import { feed } from "./feeds.js";
import { showCount } from "./focus.js";
import { count, counted, inUtc } from "./format.js";
import { feedPlaceholder, heading, notice, pager, pagesAround, pastTheEnd, placeholder, select } from "./parts.js";
import { words } from "./words.js";

const PAGE = 25;

export function refusedMessages(name, query) {
  const harvest = `harvests/${encodeURIComponent(name)}`;
  const code = query.get("code") || null;
  const path = `${harvest}/refusals?${changed("", { code, offset: offsetIn(query), limit: PAGE })}`;
  const report = feed("harvest", harvest, { seconds: 5 });
  const list = feed(`refusals ${name}`, path, { seconds: 5 });
  const { body, isCurrent } = list;
  const shown = queryOf(list.bodyPath ?? path); // The reply may still be that to an earlier address.
  const codes = [...new Set([...Object.keys(report.body?.refusals ?? {}), code ?? []].flat())];
  const causes = [["", "Every cause"], ...codes.map((each) => [each, words(each)])];
  const title = body ? counted(body.total, "refusal") : "Refusals";
  const subtitle = [
    "Each of these messages became a dead letter. ",
    h("a", { href: harvestAddress(name) }, "Back to the harvest"),
  ];
  return [
    heading(`Refusals of ${name}`, subtitle),
    notice(list),
    body?.missing > 0 && h("p", { id: "missing", class: "notice" }, whyMissing(body.missing)),
    h(
      "section",
      { id: "list", class: "card", "aria-label": "Results" },
      h(
        "header",
        {},
        h("h2", { id: "total", tabindex: -1, "aria-busy": !isCurrent }, title),
        body?.total > 0 && downloads(`${harvest}/refusals`, changed("", { code: shown.get("code") }), ["csv", "jsonl"]),
        select({ "aria-label": "Cause", value: code ?? "" }, causes, (picked) => change({ code: picked || null })),
      ),
      body ? page(list, offsetIn(shown)) : feedPlaceholder(list),
    ),
  ];
}

function whyMissing(missing) {
  return (
    `The dead-letter topic no longer has ${count(missing)} of these refusals. ` +
    "Either Kafka has deleted them, or they are from before a restore, which brings back only their counts."
  );
}

function page({ body: { rows, total }, isCurrent }, offset) {
  if (!rows.length) return total ? pastTheEnd() : placeholder("There are none to list.");
  return [
    h("ol", { class: "works live", "aria-busy": !isCurrent }, rows.map(row)),
    pager({
      first: offset,
      rows: rows.length,
      total,
      ...pagesAround(offset, PAGE, total),
      onTurn: () => showCount("#list"),
    }),
  ];
}

function row({ code, message, file, line, file_message: inFile, key, partition, offset, time }) {
  const details = [
    file && h("b", {}, h("bdi", {}, file), `, line ${line}`),
    key && ["key ", h("bdi", {}, key)],
    `partition ${partition}, offset ${offset}`,
    time && `${inUtc(time)} UTC`,
  ];
  return h(
    "li",
    {},
    h("p", {}, h("bdi", {}, inFile ?? message)),
    inFile && h("p", { class: "details" }, "The worker said: ", h("bdi", {}, message)),
    h("p", { class: "details" }, joined(details.filter(Boolean), " · ")),
    h("p", { class: "standing" }, h("span", { class: "route dead_letters" }, words(code))),
  );
}

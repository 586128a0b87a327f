// What the Accuracy and Estimates views share: the choice of a sample, and the frame of a report on it.

import { change } from "./address.js";
import { AXES, HEADS } from "./codes.js";
import { h } from "./dom.js";
import { button, hint } from "./elements.js";
import { feed } from "./feeds.js";
import { feedPlaceholder, notice, placeholder, select } from "./parts.js";
import { language, words } from "./words.js";

export const DOMAINS_SHOWN = 8; // A domain is the works that have one value of the chosen field.

/** Draws a view of the sample that the address names, or of the newest. `draw` gets its name and its progress. */
export function withSample(query, draw) {
  const samples = feed("samples", "samples", { seconds: 5 });
  const rows = samples.body?.rows.toReversed() ?? [];
  const name = query.get("sample") || rows[0]?.name;
  if (!name) return h("section", { class: "card" }, samples.body ? noSample() : feedPlaceholder(samples));
  const sampleChooser = (changes) =>
    chooser("Sample", name, rows.map((each) => each.name), String, (sample) => ({ sample, ...changes }));
  return draw({ name, sample: rows.find((each) => each.name === name), sampleChooser });
}

function noSample() {
  const how = "“metacan-stream sample draw NAME --size 1000” draws one, for people to judge.";
  return placeholder(h("p", {}, "There is no sample yet."), hint(how));
}

/** A drop-down list that changes the address. It also has a `value` that is none of the `options`. */
export function chooser(title, value, options, titleOf, changesFor) {
  const titled = [...new Set([...options, value])].map((each) => [each, titleOf(each)]);
  return h("label", { key: title }, title, select({ value }, titled, (picked) => change(changesFor(picked))));
}

export function fieldTitle(field) {
  return field ? `Each ${noun(field)}` : "All works";
}

export function noun(field) {
  return words(field).toLowerCase();
}

/** A question of the team's own may have labels that are spelled like our codes. */
export function answerWords({ question, label }) {
  if (typeof label !== "string") return "yes";
  return HEADS.has(question) || AXES.has(question) ? noun(label) : label.replaceAll("_", " ");
}

/** The cards that `draw` makes of the feed's report, or why there is none. */
export function reportOf(report, draw) {
  return [
    notice(report),
    report.body
      ? h("div", { id: "report", class: "live", "aria-busy": !report.isCurrent }, draw(report.body))
      : h("section", { class: "card" }, feedPlaceholder(report)),
  ];
}

/** The words that must stand beside each of a report's figures. */
export function badgesOf({ sample, provisional }) {
  const state = sample.closed ? `Closed${provisional ? " unfinished" : ""}` : provisional && "Provisional";
  return [sample.synthetic && "Synthetic", state].filter(Boolean);
}

export function marked(title, report) {
  return [title, badgesOf(report).map((badge) => [" ", h("small", { class: "mark" }, badge)])];
}

/** The card that a report leads with. */
export function finding(title, { headline, cautions }, ...more) {
  return h(
    "section",
    { id: "finding", class: "card" },
    h("h2", {}, title),
    headline.map((sentence, index) => h("p", { class: index ? null : "lead" }, sentence)),
    cautions.map((caution) => h("p", { class: "notice" }, caution)),
    more,
  );
}

/** The rows of the `most` commonest domains, and of one that is compared against. Each gets its `domain` in words. */
export function rowsShown({ rows, by, domains, against }, most) {
  const commonest = domains.toSorted((one, other) => other.size - one.size).slice(0, most);
  const titles = new Map([...commonest, against].filter(Boolean).map((each) => [each.name, domainTitle(each, by)]));
  return rows.filter(({ name }) => !by || titles.has(name)).map((row) => ({ ...row, domain: titles.get(row.name) }));
}

export function domainTitle({ name, title }, by) {
  return by === "lang" && title === name ? language(name) : title; // The browser knows more languages.
}

export function domainsChoice({ length }, showsAll) {
  if (length <= DOMAINS_SHOWN) return null;
  const onclick = () => change({ all: showsAll ? null : true });
  return h(
    "p",
    { class: "choices" },
    showsAll
      ? `These are all ${length} values that have figures.`
      : `These are the ${DOMAINS_SHOWN} commonest of ${length} values. The download at the top has them all.`,
    button({ onclick }, showsAll ? "Show the commonest" : `Show all ${length}`),
  );
}

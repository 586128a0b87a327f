// The Accuracy view: what people's answers about a random sample say of the machine's labels.

import { change, changed, choice } from "./address.js";
import { h } from "./dom.js";
import { downloads } from "./downloads.js";
import { hint } from "./elements.js";
import { confusionTable, estimatesTable } from "./estimates.js";
import { feed } from "./feeds.js";
import { filterNamed, labelOf } from "./filters.js";
import { count, counted, dateAndTime, score } from "./format.js";
import { card, fact, feedPlaceholder, heading, notice, placeholder, select, simpleTable, worksLink } from "./parts.js";
import { words } from "./words.js";

const HINT = "How often the machine’s labels are wrong, by people’s answers about a random sample.";
const FIELDS = ["", "stratum", "route", "lang", "type", "field", "year", "category", "reason", "model_version"];
const STAGES = { finished: "Finished", conflict: "In conflict", started: "Started", unreviewed: "Unreviewed" };
const TEACHERS = { codex: "Codex", gemma: "Gemma" };
const DOMAINS_SHOWN = 8; // A domain is the works that have one value of the chosen field.

export function accuracy({ query }) {
  const samples = feed("samples", "samples", { seconds: 5 });
  const names = samples.body?.rows.map(({ name }) => name).reverse() ?? [];
  const name = query.get("sample") || names[0];
  const top = heading("Accuracy", HINT);
  if (!name) return [top, h("section", { class: "card" }, samples.body ? noSample() : feedPlaceholder(samples))];

  const by = choice(query, "by", FIELDS);
  const path = `samples/${encodeURIComponent(name)}/accuracy`;
  const parameters = changed("", { by: by || null });
  const report = feed(`accuracy ${name}`, `${path}?${parameters}`, { seconds: 5 });
  return [
    top,
    h(
      "div",
      { class: "choices" },
      chooser("Sample", name, [...new Set([...names, name])], String, (sample) => ({ sample })),
      chooser("Figures for", by, FIELDS, fieldTitle, (field) => ({ sample: name, by: field || null })),
      report.body && downloads(path, parameters, ["csv", "jsonl"]),
    ),
    notice(report),
    report.body
      ? h("div", { id: "accuracy", class: "live", "aria-busy": !report.isCurrent }, cards(report.body))
      : h("section", { class: "card" }, feedPlaceholder(report)),
  ];
}

function noSample() {
  const how = "“metacan-stream sample draw NAME --size 1000” draws one, for people to judge.";
  return placeholder(h("p", {}, "There is no sample yet."), hint(how));
}

function chooser(title, value, options, titleOf, changesFor) {
  const titled = options.map((each) => [each, titleOf(each)]);
  return h("label", {}, title, select({ value }, titled, (picked) => change(changesFor(picked))));
}

function fieldTitle(field) {
  return field ? `Each ${(filterNamed(field)?.title ?? field).toLowerCase()}` : "All works";
}

function cards({ sample, provisional, headline, scope, cautions, method, rows }) {
  const badges = [sample.synthetic && "Synthetic", provisional && "Provisional"].filter(Boolean);
  const titled = (title) => [title, badges.map((badge) => [" ", h("small", { class: "mark" }, badge)])];
  const hasFigures = rows.some(({ estimate }) => estimate !== null);
  return [
    h(
      "div",
      { class: "pair" },
      h(
        "section",
        { id: "finding", class: "card" },
        h("h2", {}, titled("The answer")),
        headline.map((sentence, index) => h("p", { class: index ? null : "lead" }, sentence)),
        cautions.map((caution) => h("p", { class: "notice" }, caution)),
        hasFigures && hint(scope),
      ),
      card("Progress", progress(sample)),
    ),
    hasFigures && [figures(rows, titled), card("Method", h("p", { id: "method" }, method))],
  ];
}

function progress(sample) {
  const { name, size, population, finished, time, reviewers, strata } = sample;
  const stages = Object.entries(STAGES);
  const bar = stages.map(([stage]) => h("i", { class: `stage-${stage}`, "--works": sample[stage] }));
  const stageFact = ([stage, title]) => fact(h("span", { class: `route stage-${stage}` }, title), count(sample[stage]));
  const stratumRow = (each) =>
    h(
      "tr",
      { key: each.name },
      h("th", { scope: "row" }, h("bdi", {}, each.name)),
      [each.population, each.size, each.finished].map((works) => h("td", {}, count(works))),
    );
  return h(
    "div",
    { id: "sample-progress" },
    h(
      "p",
      { class: "reading" },
      h("strong", {}, count(finished)),
      " of ",
      worksLink(size, { sample: name }, counted(size, "work")),
      " finished",
    ),
    h("p", { class: "stages", "aria-hidden": true }, bar),
    h(
      "dl",
      { class: "facts" },
      stages.slice(1).map(stageFact),
      fact("Drawn", `${dateAndTime(time)}, from ${counted(population, "work")}`),
      fact("Reviewers", `${reviewers} for each work`),
    ),
    h(
      "details",
      {},
      h("summary", {}, strata.length === 1 ? "1 stratum" : `${count(strata.length)} strata`),
      simpleTable("strata", ["Stratum", "Works", "Drawn", "Finished"], strata.map(stratumRow)),
    ),
  );
}

function figures(rows, titled) {
  const names = [...new Set(rows.map(({ name }) => name))];
  const shown = rows.filter(({ name }) => names.indexOf(name) < DOMAINS_SHOWN);
  const where = (test) => shown.filter(test).map((row) => ({ ...row, domain: domainOf(row) }));
  const asErrorRate = (row) =>
    row.estimate === null ? row : { ...row, estimate: 1 - row.estimate, low: 1 - row.high, high: 1 - row.low };
  const accepted = where((row) => row.subject === "auto_accept");
  const coefficients = where((row) => ["kappa", "ac1"].includes(row.measure));
  const question = (row) => words(row.question);
  const table = (id, title, some, options) =>
    h("section", { id, class: "card" }, h("h2", {}, titled(title)), estimatesTable(title, some, options));

  return [
    names.length > DOMAINS_SHOWN &&
      hint(`These are the ${DOMAINS_SHOWN} commonest values. A download has ${names.length}.`),
    table("accepted", "Accepted works with a wrong label", accepted.map(asErrorRate), {
      series: { auto_accept: "Wrong" },
      line: question,
    }),
    table(
      "teachers",
      "The teachers against the people",
      where((row) => row.subject in TEACHERS && row.measure !== "confusion"),
      { series: TEACHERS, line: (row) => `${question(row)}: ${row.measure}` },
    ),
    confusion(rows, titled),
    table("agreement", "The reviewers’ agreement before rulings", coefficients, {
      series: { kappa: "Kappa", ac1: "AC1" },
      seriesOf: (row) => row.measure,
      line: question,
      format: score,
    }),
    table("prevalence", "The people’s answers", where((row) => row.measure === "prevalence"), {
      series: { reviewers: "Share" },
      line: (row) => `${question(row)}: ${words(row.label ?? "yes").toLowerCase()}`,
    }),
  ];
}

function domainOf({ by, name }) {
  if (by === null) return null;
  return name === null ? "None" : labelOf(filterNamed(by) ?? {}, name);
}

function confusion(rows, titled) {
  const cells = rows.filter(({ measure, estimate }) => measure === "confusion" && estimate !== null);
  return [...Map.groupBy(cells, (cell) => cell.question)].map(([axis, some]) => {
    const known = rows.filter((row) => row.question === axis && row.measure === "prevalence");
    const used = new Set(some.flatMap(({ label, answer }) => [label, answer]));
    const labels = [...new Set([...known.map(({ label }) => label), ...used])].filter((label) => used.has(label));
    const unit = `In % of all works, estimated from ${counted(some[0].works, "answered work")}.`;
    const largest = Math.max(0, ...some.filter((cell) => cell.label !== cell.answer).map((cell) => cell.estimate));
    const tables = Object.entries(TEACHERS).map(([subject, teacher]) =>
      confusionTable(words(axis), teacher, labels, some.filter((cell) => cell.subject === subject), largest),
    );
    return h(
      "section",
      { key: axis, class: "card confusion" },
      h("h2", {}, titled(`${words(axis)}: what each teacher confuses`)),
      hint(unit),
      h("div", { class: "pair" }, tables),
    );
  });
}

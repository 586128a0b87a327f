// The Accuracy view: what people's answers about a random sample say of the machine's labels.

import { change, changed, choice } from "./address.js";
import { h } from "./dom.js";
import { downloads } from "./downloads.js";
import { button, hint } from "./elements.js";
import { confusionTable, estimatesTable } from "./estimates.js";
import { feed } from "./feeds.js";
import { count, counted, dateAndTime, score } from "./format.js";
import { meanings } from "./meanings.js";
import { card, fact, feedPlaceholder, heading, notice, placeholder, select, simpleTable } from "./parts.js";
import { sampleWorksAddress, sampleWorksLink, stageLabel, STAGES } from "./sample-works.js";
import { language, words } from "./words.js";

const HINT = "How often the machine’s labels are wrong, by people’s answers about a random sample.";
const FIELDS = ["", "stratum", "route", "lang", "type", "field", "year", "category", "reason", "model_version"];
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
  const report = feed(`accuracy ${name}`, `${path}?${changed("errors=true", { by: by || null })}`, { seconds: 5 });
  return [
    top,
    h(
      "div",
      { class: "choices" },
      chooser("Sample", name, [...new Set([...names, name])], String, (sample) => ({ sample })),
      chooser("Figures for", by, FIELDS, fieldTitle, (field) => ({ sample: name, by: field || null })),
      report.body && downloadsOf(path, report.body),
    ),
    notice(report),
    report.body
      ? h("div", { id: "report", class: "live", "aria-busy": !report.isCurrent }, cards(report.body, query))
      : h("section", { class: "card" }, feedPlaceholder(report)),
  ];
}

/** The links are for the figures on the screen, which lag behind a new choice. */
function downloadsOf(path, { by }) {
  return downloads(path, changed("errors=true", { by }), ["csv", "jsonl"]);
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
  return field ? `Each ${noun(field)}` : "All works";
}

function noun(field) {
  return words(field).toLowerCase();
}

function cards(report, query) {
  const { sample, provisional, headline, scope, cautions, method, rows, by, domains } = report;
  const state = sample.closed ? `Closed${provisional ? " unfinished" : ""}` : provisional && "Provisional";
  const badges = [sample.synthetic && "Synthetic", state].filter(Boolean);
  const marks = badges.map((badge) => [" ", h("small", { class: "mark" }, badge)]);
  const titled = (title) => [title, by && `, by ${noun(by)}`, marks];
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
        by === "reason" && meanings(domains.map(({ name }) => name)),
      ),
      card("Progress", progress(sample, provisional)),
    ),
    hasFigures && [figures(report, query.has("all"), titled), card("Method", h("p", { id: "method" }, method))],
  ];
}

function progress(sample, provisional) {
  const { name, size, population, finished, time, reviewers, strata, closed } = sample;
  const stages = Object.keys(STAGES);
  const bar = stages.map((stage) => h("i", { class: `stage-${stage}`, "--works": sample[stage] }));
  const stageFact = (stage) => fact(stageLabel(stage), sampleWorksLink(sample[stage], name, { progress: stage }));
  const stratumRow = (each) =>
    h(
      "tr",
      { key: each.name },
      h("th", { scope: "row" }, h("bdi", {}, each.title)),
      h("td", {}, count(each.population)),
      h("td", {}, sampleWorksLink(each.size, name, { stratum: each.name })),
      h("td", {}, sampleWorksLink(each.finished, name, { stratum: each.name, progress: "finished" })),
    );
  return h(
    "div",
    { id: "sample-progress" },
    h(
      "p",
      { class: "reading" },
      sampleWorksLink(finished, name, { progress: "finished" }, h("strong", {}, count(finished))),
      " of ",
      sampleWorksLink(size, name, {}, counted(size, "work")),
      " finished",
    ),
    !provisional && h("p", { id: "finished" }, "This sample is finished."),
    h("p", { class: "stages", "aria-hidden": true }, bar),
    h(
      "dl",
      { class: "facts" },
      stages.slice(1).map(stageFact),
      fact("Drawn", `${dateAndTime(time)}, from ${counted(population, "work")}`),
      closed && fact("Closed", `${dateAndTime(closed)}, for good`),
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

function figures({ sample, rows, by, domains }, showsAll, titled) {
  const commonest = domains.toSorted((one, other) => other.size - one.size).slice(0, DOMAINS_SHOWN);
  // The browser knows more languages than the server does.
  const titleOf = ({ name, title }) => (by === "lang" && title === name ? language(name) : title);
  const titles = new Map((showsAll ? domains : commonest).map((each) => [each.name, titleOf(each)]));
  const shown = rows.filter(({ name }) => by === null || titles.has(name));
  const where = (test) => shown.filter(test).map((row) => ({ ...row, domain: titles.get(row.name) }));
  const coefficients = where((row) => ["kappa", "ac1"].includes(row.measure));
  const question = (row) => words(row.question);
  const table = (id, title, some, options) =>
    some.length > 0 &&
    h("section", { id, class: "card" }, h("h2", {}, titled(title)), estimatesTable(title, some, options));
  // A question of the team's own has no machine label, and its labels may be spelled like our codes.
  const labelled = new Set(rows.filter((row) => row.subject in TEACHERS).map((row) => row.question));
  const answer = (row) =>
    labelled.has(row.question) ? words(row.label ?? "yes").toLowerCase() : (row.label ?? "yes").replaceAll("_", " ");

  return [
    domains.length > DOMAINS_SHOWN && domainsChoice(domains.length, showsAll),
    table("accepted", "Accepted works with a wrong label", where((row) => row.measure === "error"), {
      series: { auto_accept: "Wrong" },
      line: question,
    }),
    table(
      "teachers",
      "The teachers against the people",
      where((row) => row.subject in TEACHERS && row.measure !== "confusion"),
      { series: TEACHERS, line: (row) => `${question(row)}: ${row.measure}` },
    ),
    confusion(sample.name, rows, titled),
    table("agreement", "The reviewers’ agreement before rulings", coefficients, {
      series: { kappa: "Kappa", ac1: "AC1" },
      seriesOf: (row) => row.measure,
      line: question,
      format: score,
    }),
    table("prevalence", "The people’s answers", where((row) => row.measure === "prevalence"), {
      series: { reviewers: "Share" },
      line: (row) => `${question(row)}: ${answer(row)}`,
    }),
  ];
}

function domainsChoice(total, showsAll) {
  const onclick = () => change({ all: showsAll ? null : true });
  return h(
    "p",
    { class: "choices" },
    showsAll
      ? `These are all ${total} values.`
      : `These are the ${DOMAINS_SHOWN} commonest of ${total} values. A download has them all.`,
    button({ onclick }, showsAll ? "Show the commonest" : `Show all ${total}`),
  );
}

function confusion(sample, rows, titled) {
  const cells = rows.filter(({ measure, estimate }) => measure === "confusion" && estimate !== null);
  return [...Map.groupBy(cells, (cell) => cell.question)].map(([axis, some]) => {
    const known = rows.filter((row) => row.question === axis && row.measure === "prevalence");
    const used = new Set(some.flatMap(({ label, answer }) => [label, answer]));
    const labels = [...new Set([...known.map(({ label }) => label), ...used])].filter((label) => used.has(label));
    const unit = `In % of all works, estimated from ${counted(some[0].works, "answered work")}.`;
    const largest = Math.max(0, ...some.filter((cell) => cell.label !== cell.answer).map((cell) => cell.estimate));
    const linked = some.map((cell) => {
      const { question, subject: teacher, label, answer } = cell;
      return { ...cell, href: sampleWorksAddress(sample, { question, teacher, label, answer }) };
    });
    const tables = Object.entries(TEACHERS).map(([subject, teacher]) =>
      confusionTable(words(axis), teacher, labels, linked.filter((cell) => cell.subject === subject), largest),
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

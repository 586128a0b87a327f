// The Accuracy view: what people's answers about a random sample say of the machine's labels.

import { changed, choice } from "./address.js";
import { h } from "./dom.js";
import { downloads } from "./downloads.js";
import { hint } from "./elements.js";
import { feed } from "./feeds.js";
import { count, counted, dateAndTime, score } from "./format.js";
import { confusionTable, estimatesTable } from "./intervals.js";
import { meanings } from "./meanings.js";
import { card, fact, heading, simpleTable } from "./parts.js";
import {
  answerWords,
  chooser,
  domainsChoice,
  DOMAINS_SHOWN,
  fieldTitle,
  finding,
  marked,
  noun,
  reportOf,
  rowsShown,
  withSample,
} from "./sample-report.js";
import { sampleWorksAddress, sampleWorksLink, stageLabel, STAGES } from "./sample-works.js";
import { words } from "./words.js";

const HINT = "How often the machine’s labels are wrong, by people’s answers about a random sample.";
const FIELDS = ["", "stratum", "route", "lang", "type", "field", "year", "category", "reason", "model_version"];
const TEACHERS = { codex: "Codex", gemma: "Gemma" };

export function accuracy({ query }) {
  return [heading("Accuracy", HINT), withSample(query, (chosen) => ofSample(chosen, query))];
}

function ofSample({ name, sampleChooser }, query) {
  const by = choice(query, "by", FIELDS);
  const path = `samples/${encodeURIComponent(name)}/accuracy`;
  const report = feed(`accuracy ${name}`, `${path}?${changed("errors=true", { by: by || null })}`, { seconds: 5 });
  return [
    h(
      "div",
      { class: "choices" },
      sampleChooser(),
      chooser("Figures for", by, FIELDS, fieldTitle, (field) => ({ sample: name, by: field || null })),
      report.body && downloadsOf(path, report.body),
    ),
    reportOf(report, (body) => cards(body, query)),
  ];
}

/** The links are for the figures on the screen, which lag behind a new choice. */
function downloadsOf(path, { by }) {
  return downloads(path, changed("errors=true", { by }), ["csv", "jsonl"]);
}

function cards(report, query) {
  const { sample, provisional, scope, method, rows, by, domains } = report;
  const titled = (title) => marked([title, by && `, by ${noun(by)}`], report);
  const hasFigures = rows.some(({ estimate }) => estimate !== null);
  return [
    h(
      "div",
      { class: "pair" },
      finding(
        titled("The answer"),
        report,
        hasFigures && hint(scope),
        by === "reason" && meanings(domains.map(({ name }) => name)),
      ),
      card("Progress", progress(sample, provisional)),
    ),
    hasFigures && [figures(report, query.has("all"), titled), card("Method", h("p", { id: "method" }, method))],
  ];
}

function progress(sample, provisional) {
  const { name, size, population, finished, time, reviewers, strata, closed, undecided, heads, extended } = sample;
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
      undecided > 0 && [", though ", h("b", {}, `people could not judge ${count(undecided)}`)],
    ),
    !provisional && h("p", { id: "finished" }, "This sample is finished."),
    h("p", { class: "stages", "aria-hidden": true }, bar),
    h(
      "dl",
      { class: "facts" },
      stages.slice(1).map(stageFact),
      fact("Drawn", `${dateAndTime(time)}, from ${counted(population, "work")}`),
      heads.length > 0 && fact("Drawn for", heads.map(words).join("; ")),
      extended.length > 0 && fact("Extended", extended.map(dateAndTime).join("; ")),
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

function figures(report, showsAll, titled) {
  const { sample, rows, domains } = report;
  const shown = rowsShown(report, showsAll ? undefined : DOMAINS_SHOWN);
  const where = (test) => shown.filter(test);
  const coefficients = where((row) => ["kappa", "ac1"].includes(row.measure));
  const question = (row) => words(row.question);
  const table = (id, title, some, options) =>
    some.length > 0 &&
    h("section", { id, class: "card" }, h("h2", {}, titled(title)), estimatesTable(title, some, options));

  return [
    domainsChoice(domains, showsAll),
    table("accepted", "Accepted works with a wrong label", where((row) => row.measure === "error"), {
      series: { auto_accept: "Wrong" },
      line: question,
    }),
    table("unsure", "Works that people could not judge", where((row) => row.measure === "unsure"), {
      series: { unsure: "Share" },
      seriesOf: (row) => row.measure,
      line: (row) => `${question(row)}: of ${row.subject === "reviewers" ? "all" : "accepted"} works`,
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
      line: (row) => `${question(row)}: ${answerWords(row)}`,
    }),
  ];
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

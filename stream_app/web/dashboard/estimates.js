// The Estimates view: how many works people would give each answer, if they judged them all.

import { changed, choice, queryOf } from "./address.js";
import { chartFile, trendChart } from "./charts.js";
import { FLOW_STEPS } from "./codes.js";
import { h } from "./dom.js";
import { downloads, drawingLink } from "./downloads.js";
import { hint } from "./elements.js";
import { feed } from "./feeds.js";
import { count, counted, percent, points, roughCount } from "./format.js";
import { estimatesTable, inFigures } from "./intervals.js";
import { card, fact, heading } from "./parts.js";
import {
  answerWords,
  badgesOf,
  chooser,
  domainsChoice,
  DOMAINS_SHOWN,
  domainTitle,
  fieldTitle,
  finding,
  marked,
  noun,
  reportOf,
  rowsShown,
  withSample,
} from "./sample-report.js";
import { words } from "./words.js";

const HINT = "How many works have each answer, by people’s answers about a random sample.";
const FIELDS = ["year", "lang", "type", "field", "venue", "institution", "funder", ""];
const PERIODS = ["1", "2", "3", "5", "10"];
const USUAL_PERIOD = "5";
const MEASURES = {
  share: { title: "Share of works", unit: "Share", format: percent },
  difference: { title: "Difference in share", unit: "Percentage points", format: points },
  count: { title: "Number of works", unit: "Works", format: roughCount },
};

export function estimates({ query }) {
  return [heading("Estimates", HINT), withSample(query, (chosen) => ofSample(chosen, query))];
}

function ofSample({ name, sample, sampleChooser }, query) {
  const questions = sample ? [...sample.heads, ...sample.questions] : [];
  const ask = query.get("ask") || questions[0];
  const by = choice(query, "by", FIELDS);
  const bin = by === "year" ? query.get("bin") || USUAL_PERIOD : null;
  const against = (by && query.get("against")) || null;
  const path = `samples/${encodeURIComponent(name)}/estimate`;
  const wanted = changed("", { ask, by: by || null, bin, against });
  const report = feed(`estimates ${name}`, `${path}?${wanted}`, { seconds: 5 });

  // The figures on the screen lag behind a new choice. The downloads are of those figures.
  const { body } = report;
  const asked = queryOf(report.bodyPath ?? "");
  const answers = body?.overall.filter((row) => row.measure === "share" && row.question === body.overall[0].question);
  const answer = answers?.find(({ label }) => `${label}` === query.get("label")) ?? leading(answers);
  const labels = new Map(answers?.map((row) => [`${row.label}`, answerWords(row)]));
  const domains = body?.by === by && asked.get("bin") === bin ? body.domains : [];
  const others = new Map([["", "Nothing"], ...domains.map((each) => [each.name ?? "none", domainTitle(each, by)])]);

  const pick = (title, parameter, value, options, titleOf, alsoChanged) =>
    chooser(title, value, options, titleOf, (picked) => ({ sample: name, [parameter]: picked, ...alsoChanged }));
  const pickAmong = (title, parameter, value, titles) =>
    pick(title, parameter, value, titles.keys(), (each) => titles.get(each) ?? each);
  return [
    h(
      "div",
      { class: "choices many" },
      sampleChooser({ ask: null, label: null, against: null }),
      ask && pick("Question", "ask", ask, questions, words, { label: null }),
      by && labels.size > 1 && pickAmong("Answer", "label", `${answer.label}`, labels),
      pick("Figures for", "by", by, FIELDS, fieldTitle, { against: null, all: null }),
      bin && pick("Period", "bin", bin, PERIODS, (years) => counted(Number(years), "year"), { against: null }),
      by && pickAmong("Compare with", "against", against ?? "", others),
      body && downloads(path, asked, ["csv", "jsonl"]),
    ),
    reportOf(report, () => cards(body, answer, query.has("all"), path, asked)),
  ];
}

/** The answer that the headline tells of. */
function leading(answers = []) {
  return answers.filter(({ label }) => label !== "unsure").toSorted((one, other) => other.estimate - one.estimate)[0];
}

function cards(report, answer, showsAll, path, asked) {
  const { sample, by, domains, against, overall, scope, method, flow } = report;
  const { question } = answer;
  const hasLimit = by && by !== "year";
  const limit = hasLimit && !showsAll ? DOMAINS_SHOWN : undefined;
  const label = by && `${answer.label}`; // With no field, a chart has every answer.
  const isChosen = (row) => row.question === question && (!by || row.label === answer.label);
  const shown = rowsShown(report, limit).filter(isChosen);
  const source = `From the sample “${sample.name}”. ${scope}`;

  function chart([measure, { title: what, unit, format }]) {
    const rows = shown.filter((row) => row.measure === measure);
    if (!rows.length) return null;
    const from = measure === "difference" ? ` from ${domainTitle(against, by)}` : "";
    const subject = by ? `${words(question)}: ${answerWords(answer)}` : words(question);
    const title = `${subject}. ${what}${from}, by ${by ? noun(by) : "answer"}`;
    const whole = by && overall.find((row) => isChosen(row) && row.measure === measure);
    const isTrend = by === "year" && !from && rows.some(({ name, estimate }) => name !== null && estimate !== null);
    const years = Number(asked.get("bin"));
    const line = (row) => row.domain ?? answerWords(row);
    const notes = [
      whole && `All works: ${inFigures(whole, format)}.`,
      isTrend && measure === "count" && years > 1 && "A period at either end may have fewer years of works.",
    ].filter(Boolean);
    const drawing = { title, unit, rows, format, line, years };
    const fileName = ["estimate", sample.name, question, label, measure, by && `by-${by}`].filter(Boolean).join("-");
    const remarks = [...notes, limit < domains.length ? "Only the commonest values are shown." : "", source];
    const file = () => chartFile(drawing, isTrend, badgesOf(report), remarks);
    const options = { series: { reviewers: unit }, line: (row) => (by ? "" : line(row)), format };
    const table = estimatesTable(title, rows, options);
    return h(
      "section",
      { id: `${measure}-chart`, class: "card chart-card" },
      h("h2", {}, marked(title, report)),
      downloads(path, changed(asked, { ask: question, label, measure, limit }), ["csv"], drawingLink(fileName, file)),
      notes.length > 0 && hint(notes.join(" ")),
      isTrend ? [trendChart(drawing), h("details", {}, h("summary", {}, "The numbers"), table)] : table,
    );
  }

  return [
    finding(marked("The answer", report), report, hint(scope)),
    hasLimit && domainsChoice(domains, showsAll),
    Object.entries(MEASURES).map(chart),
    h("div", { class: "pair" }, card("Method", h("p", { id: "method" }, method)), card("Flow", steps(flow))),
  ];
}

function steps(flow) {
  const worded = (title) => title.replace("{today}", flow.is_of_today ? " by today" : "").replace(/^ +/, "– ");
  const known = [...FLOW_STEPS].filter(([name]) => (name === "filtered_out" ? flow[name] : flow[name] !== null));
  const facts = known.map(([name, title]) => fact(worded(title), count(flow[name])));
  return h("dl", { id: "sample-flow", class: "facts" }, facts);
}

// One work's page: what it is, where it is and why, and what each teacher said of it.

import { listAddress, workAddress } from "./address.js";
import { h } from "./dom.js";
import { doiUrl, hint, joined } from "./elements.js";
import { feed } from "./feeds.js";
import { count, dateAndTime, score } from "./format.js";
import { isIdentifier, lookupForm } from "./lookup.js";
import { meanings } from "./meanings.js";
import { card, caveat, fact, feedPlaceholder, heading, notice, routeLabel, simpleTable } from "./parts.js";
import { answerWords, questionText, questionWords } from "./questions.js";
import { language, words } from "./words.js";
import { yearValue } from "./years.js";

export function workPage({ item }) {
  if (!isIdentifier(item)) {
    const search = h("a", { href: listAddress({ q: item }) }, "Search the titles for it");
    const advice = "An id looks like W123, and a DOI like 10.1234/abc.";
    return notFound(item, `“${item}” is not a work’s id or a DOI. ${advice} `, search, ".");
  }

  const found = feed("work", `works/${encodeURIComponent(item)}`, { seconds: 2 });
  const { body: work, failure } = found;
  if (failure?.status === 404) return notFound(item, failure.error);
  if (failure?.status === 400) return notFound(item, `“${item}” is not a work’s id or a DOI.`);
  if (!work) return [heading(item), h("div", { class: "card" }, feedPlaceholder(found))];

  return [
    heading(h("bdi", {}, work.title || work.id), byline(work)),
    notice(found),
    h(
      "div",
      { id: "work", class: "live" },
      h("div", {}, whereItIs(work), aboutIt(work)),
      h("div", {}, work.resolution && resolved(work), labels(work), caveat()),
    ),
  ];
}

function notFound(text, ...why) {
  return [
    heading("No such work"),
    h("div", { id: "work", class: "card missing" }, h("p", { role: "status" }, why), lookupForm(text)),
  ];
}

function byline({ id, doi, synthetic }) {
  if (synthetic) return `${id} · A synthetic record`;
  const externalLink = (href, text) => h("a", { href, rel: "noreferrer" }, text);
  const name = doi && isIdentifier(doi) && doi;
  return [
    externalLink(`https://openalex.org/${id}`, `${id} on OpenAlex`),
    name && [" · ", externalLink(doiUrl(name), `doi:${name}`)],
  ];
}

function whereItIs({ route, reasons, priority, lanes, status, revision, since, policy, explanation }) {
  const point = ({ title, why }) => h("div", {}, h("dt", {}, title), h("dd", {}, why));
  return card(
    "Where it is, and why",
    explanation && [
      h("p", { class: "lead" }, explanation.verdict),
      h("dl", { class: "points" }, explanation.points.map(point)),
      meanings(explanation.points.map(({ name }) => name.split(" ")[0])),
    ],
    h(
      "dl",
      { class: "facts" },
      fact("Route", h("a", { href: listAddress({ route }) }, routeLabel(route))),
      since && fact("Since", h("time", { datetime: since }, dateAndTime(since))),
      linked("Reasons", "reason", reasons, words),
      priority !== null && fact("Priority", score(priority)),
      linked("Lanes", "lane", lanes),
      linked("Review status", "status", status, words),
      fact("Revision", `${revision}`),
      policy && fact("Policy", policy),
    ),
  );
}

function aboutIt(work) {
  const listed = (title, items) => items.length > 0 && fact(title, items.join("; "));
  const sameDoi = work.same_doi.map((id) => h("a", { href: workAddress(id) }, id));
  return card(
    "About it",
    work.abstract && h("p", { class: "lead", dir: "auto" }, work.abstract),
    h(
      "dl",
      { class: "facts" },
      listed("Authors", work.authors),
      linked("Year", "year", work.year && yearValue(work.year), () => `${work.year}`),
      linked("Venue", "venue", work.venue),
      linked("Type", "type", work.type),
      linked("Language", "lang", work.lang, language),
      linked("Field", "field", work.field),
      work.topic && fact("Topic", work.topic),
      linked("Institutions", "institution", work.institutions),
      linked("Funders", "funder", work.funders),
      listed("Keywords", work.keywords),
      work.citations !== null && fact("Citations", count(work.citations)),
      linked("Model version", "model_version", work.model_version),
      linked("Warnings", "warning", work.warnings, words),
      sameDoi.length > 0 && fact("Same DOI", joined(sameDoi, "; ")),
    ),
  );
}

/** A fact whose values each lead to the works that share them. */
function linked(title, filter, values, label = String) {
  const links = [values ?? []]
    .flat()
    .map((value) => h("a", { href: listAddress({ [filter]: value }) }, h("bdi", {}, label(value))));
  return links.length > 0 && fact(title, joined(links, "; "));
}

function labels(work) {
  const title = "What the teachers say";
  if (!work.labels.length) return card(title, hint("This work has no prediction."));

  function row({ question, codex, gemma }) {
    const differs = codex !== null && gemma !== null && codex !== gemma;
    return h(
      "tr",
      { class: differs ? "differs" : null },
      h("th", { scope: "row" }, words(question), differs && [" ", h("mark", {}, "differ")]),
      vote(codex, question),
      vote(gemma, question),
    );
  }

  return card(title, simpleTable("votes", ["Question", "Codex", "Gemma"], work.labels.map(row)));
}

function resolved({ resolution: { answers, synthetic }, retitled }) {
  const row = ([question, { answer, status, reviewers }]) =>
    h(
      "tr",
      { class: status === "conflict" ? "differs" : null },
      h("th", { scope: "row" }, questionWords(question), wording(question)),
      answer === null ? h("td", { class: "quiet" }, h("em", {}, "None yet")) : vote(answer, question),
      h("td", {}, words(status), reviewers > 1 && h("small", {}, ` (${reviewers})`)),
    );
  return card(
    "What people decided",
    retitled && h("p", { class: "retitled" }, "Its title changed after it was judged."),
    synthetic && hint("These answers are synthetic."),
    simpleTable("votes", ["Question", "Answer", "Status"], Object.entries(answers).map(row)),
  );
}

function wording(question) {
  const text = questionText(question);
  return text && h("small", { dir: "auto" }, text);
}

function vote(label, question) {
  if (label === null) return h("td", { class: "quiet" }, h("em", {}, "No vote"));
  if (label === false) return h("td", { class: "quiet" }, "No");
  return h("td", {}, answerWords(question, label));
}

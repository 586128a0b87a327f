// One work, with its questions and the reviewer's note. An adjudicator also sees each reviewer's answers.

import { h, redraw } from "./dom.js";
import { button, doiUrl, hint, joined } from "./elements.js";
import { feedback } from "./feedback.js";
import { answerText, choiceOf, choicesOf, labelNotes, questionHelp, shortHelp, worded, wordingOf } from "./guide.js";
import { ballotOf, NOTE, record } from "./outbox.js";
import { NOTE_LENGTH, onSingleTap } from "./presses.js";
import { t } from "./words.js";

const ARROWS = { "←": "ArrowLeft", "→": "ArrowRight" };

/** `run` has the work and the active question. `steps` are the buttons that lead away from it. */
export function workScreen(run, steps) {
  const { work, questions, theirs, practice } = run.offered;
  const ballot = ballotOf(run.offered);
  return h(
    "div",
    { id: "work", key: work.id, "data-id": work.id },
    h("article", { class: "card", tabindex: 0 }, about(work)),
    h(
      "div",
      { class: "card", id: "questions" },
      questions.length ? theirs && theirNotes(theirs) : h("p", { id: "settled", role: "status" }, t("settled")),
      questions.map((question, index) => questionGroup(run, question, index, ballot.answers[question])),
    ),
    // The footer stays in view, so a note can be written before the last answer leaves the work.
    h(
      "footer",
      {},
      h("p", { id: "message", "aria-live": "polite" }, run.message && t(run.message)),
      practice ? h("p", { class: "note hint" }, t("practiceHint")) : note(run.offered, ballot.note),
      h("div", { class: "steps" }, steps),
      keysHelp(practice),
    ),
  );
}

/** A button that leads away from the work, with its key. */
export function step(title, key, onclick, { isOn = true, isMain = false } = {}) {
  const states = { "aria-disabled": !isOn, "aria-keyshortcuts": ARROWS[key] ?? key };
  const attributes = { class: isMain ? "primary" : null, ...states };
  return button({ ...attributes, onclick }, title, keycap(key));
}

function about({ id, title, abstract, authors, venue, year, doi, synthetic }) {
  const externalLink = (href, text) => h("a", { href, target: "_blank", rel: "noreferrer" }, text);
  const facts = [year && `${year}`, venue].filter(Boolean);
  return [
    h("h1", { tabindex: -1, dir: "auto" }, title ?? h("em", {}, t("noTitle"))),
    authors.length > 0 && h("p", { class: "authors", dir: "auto" }, authorList(authors)),
    facts.length > 0 && hint(joined(facts.map((fact) => h("bdi", {}, fact)), " · ")),
    abstract
      ? h("p", { class: "abstract", dir: "auto" }, abstract)
      : h("p", { class: "abstract hint" }, t("noAbstract")),
    h(
      "p",
      { class: "links" },
      synthetic
        ? h("span", { class: "hint" }, `${id} · ${t("synthetic")}`)
        : [
            doi?.startsWith("10.") && externalLink(doiUrl(doi), `DOI ${doi}`),
            externalLink(`https://openalex.org/${id}`, `OpenAlex ${id}`),
          ],
    ),
  ];
}

function authorList(authors) {
  if (authors.length <= 12) return authors.join("; ");
  return `${authors.slice(0, 10).join("; ")}; ${t("others", authors.length - 10)}`;
}

function questionGroup(run, question, index, answer) {
  const { title, isAxis } = wordingOf(question);
  const { theirs, challenged = {}, practice } = run.offered;
  const isLocked = practice && answer !== undefined;
  const give = (value) => ({
    "aria-disabled": run.isPaused,
    onclick: onSingleTap(() => run.isPaused || run.answer(question, value), run),
  });
  const choice = ({ value, keys, name, help }) =>
    button(
      { "aria-pressed": value === answer, "aria-keyshortcuts": keys[0], ...give(value) },
      keys[0] && keycap(keys[0]),
      h("span", {}, worded("b", name), help.text && [" ", worded("small", shortHelp(help), { class: "help" })]),
    );
  return h(
    "section",
    {
      role: "group",
      tabindex: -1,
      class: `question${index === run.active ? " active" : ""}`,
      "data-question": question,
      "aria-labelledby": `title-${question}`,
      "aria-describedby": `meaning-${question}${theirs ? ` theirs-${question}` : ""}`,
    },
    worded("h2", title, { id: `title-${question}` }),
    answer !== undefined && !practice && button({ class: "plain", ...give(null) }, t("clear")),
    questionHelp(question, { mayFold: !isLocked }),
    question in challenged && h("p", { class: "warning" }, t("challenged", answerText(question, challenged[question]))),
    theirs && theirAnswers(theirs, question),
    practice && feedback(run.offered, question),
    !isLocked && h("div", { class: isAxis ? "choices labels" : "choices" }, choicesOf(question).map(choice)),
    !isLocked && labelNotes(question),
  );
}

function note(offered, text) {
  function oninput({ target }) {
    record(offered, NOTE, target.value.toWellFormed());
    redraw();
  }
  return h(
    "div",
    { class: "note" },
    h("label", { for: NOTE }, t("note"), keycap("T")),
    h("textarea", { id: NOTE, rows: 1, maxlength: NOTE_LENGTH, dir: "auto", "aria-keyshortcuts": "T", oninput }, text),
  );
}

function theirNotes(theirs) {
  const notes = theirs.filter((each) => each.note);
  const show = (each) => h("blockquote", { dir: "auto" }, each.note);
  return h(
    "section",
    { id: "theirs" },
    h("h2", {}, t(notes.length ? "theirNotes" : "noNotes")),
    notes.length > 0 && sideBySide({}, notes, show),
  );
}

function theirAnswers(theirs, question) {
  const answering = theirs.filter(({ answers }) => question in answers);
  const show = ({ answers }) => worded("b", choiceOf(question, answers[question]).name);
  return sideBySide({ id: `theirs-${question}` }, answering, show);
}

function sideBySide(attributes, ballots, show) {
  const name = ({ reviewer, synthetic }) => [h("bdi", {}, reviewer), synthetic && ` (${t("syntheticAnswers")})`];
  const column = (ballot) => h("div", {}, h("dt", {}, name(ballot)), h("dd", {}, show(ballot)));
  return h("dl", { class: "theirs", ...attributes }, ballots.map(column));
}

function keysHelp(practice) {
  const item = (keys, text) => h("li", {}, keys.map((key) => h("kbd", {}, key)), text);
  return h(
    "ul",
    { class: "keys" },
    item(["↑", "↓"], t("keyQuestion")),
    !practice && [item([t("deleteKey")], t("keyClear")), item([t("escapeKey")], t("keyLeaveNote"))],
  );
}

function keycap(key) {
  return h("kbd", { "aria-hidden": true }, key);
}

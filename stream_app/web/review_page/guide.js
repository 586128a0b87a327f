// The guide's questions and labels, which the server gives in both languages. All of it is drawn as plain text.

import { h } from "./dom.js";
import { sentenceCase } from "./format.js";
import { session } from "./session.js";
import { language, otherLanguage, t } from "./words.js";

const LABEL_KEYS = [..."123456789ABC"]; // Further labels have none, and are reached with Tab.
const OUR_READING = / \((Our reading: the rubric|Notre lecture\s: la grille) [^()]*\)$/; // A footnote says it once.
const UNSURE = "unsure";
const REMOVED = { text: {}, help: {}, choices: [] }; // A work that is loaded may ask what a new guide lacks.
const SHORT_LENGTH = 200;
const SHORT_LINES = 3;
const EXCERPT = /^.{0,120}(?=\s|$)|^.{0,120}/u;

const toggled = new Map(); // Whether the reviewer left a long text open, by the guide's version and the text's name.

/** A question's `title` and `help`, each as `{text, lang}`. */
export function wordingOf(question) {
  const { text, help, choices } = given(question);
  return { title: inHerLanguage(text, question), help: inHerLanguage(help), isAxis: choices.length > 0 };
}

/** The answers that a question takes, each with its `name`, `help` and `keys`. The first key is the one shown. */
export function choicesOf(question) {
  const { choices } = given(question);
  const freeKeys = LABEL_KEYS.filter((key) => !choices.some(({ label }) => label === key));
  const labels = choices.map(({ label, text, help }) => ({
    value: label,
    name: inHerLanguage(text, label),
    help: inHerLanguage(help),
    keys: /^\d$/.test(label) ? [label] : freeKeys.splice(0, 1), // On a scale, the key 1 must not answer 0.
  }));
  const fixed = (value, ...keys) => ({ value, name: { text: t(`${value}`) }, help: { text: "" }, keys });
  const yesOrNo = [fixed(true, t("yesKey"), "Y"), fixed(false, "N")];
  return [...(labels.length ? labels : yesOrNo), fixed(UNSURE, t("unsureKey"), "U")];
}

/** The choice that an answer is, even if the guide no longer has it. */
export function choiceOf(question, answer) {
  const name = { text: typeof answer === "boolean" ? t(`${answer}`) : sentenceCase(answer) };
  return choicesOf(question).find(({ value }) => value === answer) ?? { name, help: { text: "" } };
}

export function answerText(question, answer) {
  return answer === null ? t("clear") : choiceOf(question, answer).name.text;
}

/** Some answers on one line, in the order of their questions. */
export function answerList(questions, answers) {
  return questions.filter((each) => each in answers).map((each) => answerText(each, answers[each])).join(", ");
}

/** An element with one of the guide's texts, or nothing if that is empty. */
export function worded(tag, { text, lang }, attributes = {}) {
  return text && h(tag, { lang, ...attributes }, text);
}

/** A question's help. If it is long she can fold it, and it stays so from work to work. */
export function questionHelp(question, { mayFold }) {
  const { help } = wordingOf(question);
  const paragraph = worded("p", help, { id: `meaning-${question}`, class: "hint help" });
  return mayFold && isLong(help.text) ? folding(question, t("guideHelp"), paragraph, true) : paragraph;
}

/** As much of a label's help as fits on its button. */
export function shortHelp({ text, lang }) {
  return { text: isLong(text) ? `${text.match(EXCERPT)[0]} […]` : text.replace(OUR_READING, "*"), lang };
}

/** What goes under a question's labels: the footnote, and the help that is too long for a button. */
export function labelNotes(question) {
  const choices = choicesOf(question);
  const long = choices.filter(({ help }) => isLong(help.text));
  const hasFootnote = choices.some(({ help }) => !isLong(help.text) && OUR_READING.test(help.text));
  const entry = ({ name, help }) => [worded("dt", name), worded("dd", help, { class: "hint help" })];
  return [
    hasFootnote && h("p", { class: "hint footnote" }, t("ours")),
    long.length > 0 && folding(`${question}/labels`, t("labelsHelp"), h("dl", {}, long.map(entry)), false),
  ];
}

function given(question) {
  return session.me.questions[question] ?? REMOVED;
}

/** Falls back on the other language, and then on a code. */
function inHerLanguage(texts, code = "") {
  const lang = [language(), otherLanguage()[0]].find((each) => texts[each]);
  return { text: texts[lang] ?? sentenceCase(code), lang };
}

function isLong(text) {
  return text.length > SHORT_LENGTH || text.split("\n").length > SHORT_LINES;
}

function folding(name, summary, content, isOpenAtFirst) {
  const key = `${session.me.guide}/${name}`;
  const open = (toggled.get(key) ?? isOpenAtFirst) ? "" : null;
  const ontoggle = ({ target }) => toggled.set(key, target.open);
  return h("details", { key, open, ontoggle }, h("summary", {}, summary), content);
}

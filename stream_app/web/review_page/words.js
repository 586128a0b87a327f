// The page in the reviewer's language. The server words the questions in English, and `french.js` in French.

import * as english from "./english.js";
import * as french from "./french.js";
import { sentenceCase } from "./format.js";
import { session } from "./session.js";
import { store, stored } from "./storage.js";

const LANGUAGES = { en: english, fr: french };
const LABEL_KEYS = "123456789ABC";
const OUR_READING = / \(Our reading.*/; // A footnote says it once for all of a question's labels.
const UNSURE = "unsure";

let current = stored("language") ?? (navigator.language.startsWith("fr") ? "fr" : "en");

export function language() {
  return current;
}

/** The other language's code, and its native name. */
export function otherLanguage() {
  return current === "en" ? ["fr", "Français"] : ["en", "English"];
}

export function switchLanguage() {
  [current] = otherLanguage();
  store("language", current);
}

/** The text of this name in the current language. */
export function t(name, ...values) {
  const text = LANGUAGES[current].TEXTS[name];
  return typeof text === "function" ? text(...values) : text;
}

/** A message of the server's, which is in English, in the current language. */
export function causeText(message) {
  return LANGUAGES[current].cause(message);
}

export function taskName(task) {
  return task === "conflicts" ? t("conflicts") : task.split("/")[1];
}

export function wordingOf(question) {
  const given = session.me.questions[question];
  const [title, meaning] = LANGUAGES[current].QUESTIONS[question] ?? [given.title, given.meaning];
  const isAxis = Object.keys(given.labels).length > 0;
  return { title, meaning: isAxis ? meaning : t("yesWhen", meaning), isAxis };
}

/** The answers that a question takes, each with its keys. The first key is the one that is shown. */
export function choicesOf(question) {
  const labels = Object.entries(session.me.questions[question].labels).map(([value, meaning], index) => ({
    value,
    keys: [LABEL_KEYS[index]],
    help: LANGUAGES[current].LABELS[question]?.[value]?.[1] ?? meaning.replace(OUR_READING, "*"),
  }));
  const yesOrNo = [
    { value: true, keys: [t("yesKey"), "Y"] },
    { value: false, keys: ["N"] },
  ];
  return [...(labels.length ? labels : yesOrNo), { value: UNSURE, keys: [t("unsureKey"), "U"] }];
}

export function answerText(question, answer) {
  if (answer === null) return t("clear");
  if (typeof answer === "boolean" || answer === UNSURE) return t(`${answer}`);
  return LANGUAGES[current].LABELS[question]?.[answer]?.[0] ?? sentenceCase(answer);
}

/** Some answers on one line, in the order of their questions. */
export function answerList(questions, answers) {
  return questions.filter((each) => each in answers).map((each) => answerText(each, answers[each])).join(", ");
}

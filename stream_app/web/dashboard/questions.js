// Questions and their answers in words, as the filters `answer` and `label` take them: `metaresearch=yes`.

import { AXES, HEADS } from "./codes.js";
import { feed } from "./feeds.js";
import { sentenceCase } from "./format.js";
import { words } from "./words.js";

const YES_OR_NO = ["yes", "no"];
const SPELLINGS = new Map([
  ["true", "yes"],
  ["false", "no"],
]);

/** The teachers' questions, each with the labels that they give. */
export function teachersChoices() {
  return { choices: new Map([...[...HEADS.keys()].map((head) => [head, YES_OR_NO]), ...AXES]) };
}

/** The questions of the deployment's guide, each with the answers that people give. None until it has come. */
export function peoplesChoices() {
  const { body, failure } = guide();
  const answersTo = ({ labels }) => [...(Object.keys(labels).length ? Object.keys(labels) : YES_OR_NO), "unsure"];
  const choice = ([name, question]) => [name, answersTo(question).map(spelled)];
  return { choices: body && new Map(Object.entries(body.questions).map(choice)), failure };
}

export function questionWords(question) {
  return isOwn(question) ? sentenceCase(question) : words(question);
}

/** How a question of the team's own is put. The teachers' questions need no more than their names. */
export function questionText(question) {
  return inEnglish(ownQuestion(question)?.text);
}

/** A label of the team's own has the guide's words, and never ours for a code that is spelled the same. */
export function answerWords(question, answer) {
  if (!isOwn(question)) return words(spelled(answer));
  const labels = Object.entries(ownQuestion(question)?.labels ?? {});
  const [, label] = labels.find(([code]) => spelled(code) === spelled(answer)) ?? [];
  return inEnglish(label?.text) || sentenceCase(spelled(answer));
}

/** A filter's value as `[question, answer]`, however it was typed. */
export function partsOf(value) {
  const [question, answer = ""] = value.split("=").map((part) => part.trim().toLowerCase().replace(/[-\s]+/g, "_"));
  return [question, spelled(answer)];
}

export function termWords(value) {
  const [question, answer] = partsOf(value);
  return answer ? `${questionWords(question)}: ${answerWords(question, answer)}` : value;
}

function spelled(answer) {
  return SPELLINGS.get(`${answer}`) ?? answer;
}

function guide() {
  return feed("guide", "guide", { seconds: 30 });
}

function isOwn(question) {
  return !HEADS.has(question) && !AXES.has(question);
}

function ownQuestion(question) {
  return isOwn(question) ? guide().body?.questions[question] : undefined;
}

function inEnglish(text) {
  return text?.en || text?.fr;
}

// What takes the place of a question's buttons in practice: her answer beside the settled one, with their help.

import { h } from "./dom.js";
import { choiceOf, worded } from "./guide.js";
import { ballotOf, hasSendFailed, savedBallot } from "./outbox.js";
import { t } from "./words.js";

/** The name of the text that says how her answer stands, or null while she has given none. */
function outcomeOf(offered, question) {
  const { answers, settled } = savedBallot(offered);
  if (question in settled) return answers[question] === settled[question] ? "matches" : "differs";
  if (question in answers) return "notSettled";
  if (!(question in ballotOf(offered).answers)) return null;
  return hasSendFailed() ? "checkedLater" : "checking";
}

/** It is there before she answers too, or a screen reader would not announce it. */
export function feedback(offered, question) {
  const outcome = outcomeOf(offered, question);
  const { answers, settled } = ballotOf(offered);
  const entry = (title, answer) => {
    const { name, help } = choiceOf(question, answer);
    return h("div", {}, h("dt", {}, t(title)), h("dd", {}, worded("b", name), worded("p", help, { class: "help" })));
  };
  return h(
    "div",
    { class: `feedback ${outcome ?? ""}`, "aria-live": "polite" },
    outcome && [
      h("strong", {}, t(outcome)),
      h(
        "dl",
        {},
        outcome !== "matches" && entry("yourAnswer", answers[question]),
        question in settled && entry("settledAnswer", settled[question]),
      ),
    ],
  );
}

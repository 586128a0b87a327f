// Working through a sample, a queue or the conflicts.

import { h } from "./dom.js";
import { button, hint } from "./elements.js";
import { ballotOf, waiting } from "./outbox.js";
import { Run } from "./run.js";
import { answerList, t, taskName } from "./words.js";
import { answerByKey, step, workScreen } from "./work.js";

const RENEW_SECONDS = 60;
const WAITING_SECONDS = 3;
const IDLE_SECONDS = 5 * 60; // After this the reviewer's works are no longer reserved, and go to others.

export function taskScreen(task) {
  const run = new Run(task);
  let askedAt = -Infinity;
  let usedAt = performance.now();
  const secondsSince = (time) => (performance.now() - time) / 1000;

  return {
    title: () => taskName(task),
    run,
    draw: () => [progress(run), run.offered ? workScreen(run, steps(run)) : nothingToShow(run)],
    onSaved() {
      run.cacheWorks();
      if (!waiting().length && (run.isComplete || !run.offered || !run.active)) run.refresh(); // To update the progress.
    },
    onUse() {
      usedAt = performance.now();
    },
    tick() {
      const due = run.failure || !run.upcoming.length ? WAITING_SECONDS : RENEW_SECONDS;
      if (secondsSince(askedAt) < due || secondsSince(usedAt) > IDLE_SECONDS) return;
      askedAt = performance.now();
      run.refresh();
    },
    onKey(event) {
      if (event.key === "ArrowLeft") run.backward();
      else if (!run.offered) return false;
      else if (event.key.toUpperCase() === "S") run.forward();
      else if (["ArrowRight", "Enter"].includes(event.key)) (run.back || run.isComplete) && run.forward();
      else return answerByKey(run, event);
      return true;
    },
  };
}

function steps(run) {
  const goesOn = run.back > 0 || run.isComplete;
  return [
    step(t("back"), "←", () => run.backward(), { isOn: run.canGoBack }),
    step(t(goesOn ? "next" : "skip"), goesOn ? "→" : "S", () => run.forward(), { isMain: goesOn }),
    run.back ? hint(t("earlierWork")) : lastAnswered(run),
  ];
}

/** Since a finished work leaves at once, this shows the answers that were just given. */
function lastAnswered({ seen }) {
  const last = seen.at(-1);
  if (!last) return null;
  const answers = answerList(last.questions, ballotOf(last).answers);
  return hint(t("last", answers || t("skipped")), h("bdi", {}, last.work.title));
}

function progress({ task, lastReply }) {
  const { yours, left } = lastReply?.progress ?? {};
  return h(
    "div",
    { id: "progress" },
    h("strong", {}, taskName(task)),
    lastReply && h("progress", { value: yours, max: yours + left || 1, "aria-label": t("yourProgress") }),
    lastReply && h("span", { class: "hint" }, t("progress", yours, left)),
  );
}

function nothingToShow(run) {
  const { lastReply, failure } = run;
  const state = stateOf(run);
  const othersHaveSome = state === "done" && lastReply.progress.left > lastReply.skipped;
  return h(
    "div",
    { key: state, class: "card message" },
    h("h1", { tabindex: -1 }, t(state)),
    h("p", {}, t(othersHaveSome ? "othersHaveThem" : `${state}Help`)),
    failure?.status === 503 && h("p", { class: "hint", lang: "en" }, failure.error),
    h(
      "div",
      { class: "steps" },
      run.canGoBack && step(t("back"), "←", () => run.backward()),
      lastReply?.skipped > 0 && button({ onclick: () => run.unskip() }, t("unskip", lastReply.skipped)),
      h("a", { href: "#/" }, t("allTasks")),
    ),
  );
}

function stateOf({ task, failure, isLoading }) {
  if (!failure) return isLoading ? "loading" : "done";
  if (failure.isTransient) return "noMoreLoaded";
  return task === "conflicts" ? "notAdjudicator" : "closed";
}

// Working through a sample, a queue or the conflicts.

import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { answerList } from "./guide.js";
import { ballotOf, waiting } from "./outbox.js";
import { onSingleTap } from "./presses.js";
import { Run } from "./run.js";
import { causeText, t, taskName } from "./words.js";
import { step, workScreen } from "./work.js";

const RENEW_SECONDS = 60;
const WATCHING_SECONDS = 3; // While there is no work, or the work is a conflict, whose answers can change.
const IDLE_SECONDS = 5 * 60; // After this the reservation of the reviewer's works is no longer renewed.

export function taskScreen(task) {
  const run = new Run(task);
  let askedAt = -Infinity;
  let usedAt = performance.now();
  const secondsSince = (time) => (performance.now() - time) / 1000;

  return {
    title: () => taskName(task),
    run,
    draw: () => [progress(run), lastAnswered(run), run.offered ? workScreen(run, steps(run)) : nothingToShow(run)],
    onSaved() {
      run.cacheWorks();
      const hasProgressed = run.isComplete || !run.offered || !run.active || run.offered.practice;
      if (hasProgressed && !waiting().length) run.refresh();
    },
    onUse() {
      usedAt = performance.now();
    },
    onLeave() {
      run.leave();
      askedAt = -Infinity; // The browser's Back can bring this page back as it was.
    },
    tick() {
      const isWaiting = run.failure || !run.upcoming.length;
      const due = isWaiting || task === "conflicts" ? WATCHING_SECONDS : RENEW_SECONDS;
      if (secondsSince(askedAt) < due || (!isWaiting && secondsSince(usedAt) > IDLE_SECONDS)) return;
      askedAt = performance.now();
      run.refresh();
    },
    onKey(key) {
      if (key === "ArrowLeft") run.backward();
      else if (!run.offered) return false;
      else if (key === "S") run.forward();
      else if (!["ArrowRight", "Enter"].includes(key)) return false;
      else if (run.showsFeedback) run.goOn();
      else if (run.back || run.isComplete) run.forward();
      return true;
    },
  };
}

function steps(run) {
  const goesOn = run.back > 0 || run.isComplete;
  const next = () => (run.forward(), redraw());
  const back = step(t("back"), "←", () => run.backward(), { isOn: run.canGoBack });
  if (run.showsFeedback) return [back, step(t("continue"), "→", onSingleTap(() => run.goOn(), run), { isMain: true })];
  return [back, goesOn ? step(t("next"), "→", next, { isMain: true }) : step(t("skip"), "S", onSingleTap(next, run))];
}

/** Since a finished work leaves at once, this shows the answers that were just given. Practice has the score. */
function lastAnswered({ seen, back, lastReply }) {
  const last = seen.at(-1);
  const line = (...content) => h("p", { id: "last", class: "hint" }, content);
  const score = lastReply?.progress.practice;
  if (score) return line(h("strong", { id: "score" }, t("score", score.right, score.answers)));
  if (back || !last) return line(back && t("earlierWork"));
  const answers = answerList(last.questions, ballotOf(last).answers);
  return line(h("span", {}, t("last", answers || t("skipped"))), " ", h("bdi", {}, last.work.title));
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
    failure?.status === 503 && hint(causeText(failure.error)),
    h(
      "div",
      { class: "steps" },
      run.canGoBack && step(t("back"), "←", () => run.backward()),
      lastReply?.skipped > 0 && button({ onclick: () => run.unskip() }, t("unskip", lastReply.skipped)),
      h("a", { href: "#/" }, t("allTasks")),
    ),
  );
}

function stateOf({ failure, isLoading }) {
  if (!failure) return isLoading ? "loading" : "done";
  if (failure.isTransient) return "noMoreLoaded";
  return failure.status === 403 ? "notAdjudicator" : "closed";
}

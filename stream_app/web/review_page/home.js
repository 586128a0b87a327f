// The home screen, which lists the tasks: the samples, the queues and, for an adjudicator, the conflicts.

import { h } from "./dom.js";
import { button, hint } from "./elements.js";
import { waiting } from "./outbox.js";
import { refreshMe, session, signOut } from "./session.js";
import { causeText, t, taskName } from "./words.js";

const REFRESH_SECONDS = 10;

export function homeScreen() {
  let askedAt = -Infinity;
  return {
    title: () => t("toDo"),
    draw,
    tick() {
      if (performance.now() - askedAt < REFRESH_SECONDS * 1000) return;
      askedAt = performance.now();
      refreshMe();
    },
    onKey(key) {
      const task = session.me.tasks[key - 1];
      return task && (location.hash = `#/${task.task}`);
    },
  };
}

function draw() {
  const { reviewer, tasks } = session.me;
  return h(
    "div",
    { class: "narrow" },
    h("h1", { tabindex: -1 }, t("toDo")),
    hint(t("signedInAs"), h("bdi", {}, reviewer), ". ", t("blind")),
    tasks.length ? h("ul", { class: "list" }, tasks.map(row)) : h("p", { class: "card" }, t("noTasks")),
    h(
      "div",
      { class: "steps" },
      h("a", { href: "#/answers" }, t("yourAnswers")),
      button({ class: "plain", onclick: confirmSignOut }, t("signOut")),
    ),
  );
}

function confirmSignOut() {
  const unsaved = waiting().length;
  if (!unsaved || confirm(t("signOutAnyway", unsaved))) signOut();
}

function about({ task, questions, works, finished, practice }) {
  const [kind] = task.split("/");
  if (practice) return t("practiceAbout", works, questions.length);
  return kind === "conflicts" ? t("conflictsAbout") : t("taskAbout", t(kind), works, questions.length, finished);
}

function row(progress, index) {
  const { task, problem, yours, left, practice } = progress;
  return h(
    "li",
    { key: task },
    h(
      "a",
      { href: `#/${task}`, class: "card" },
      h("strong", {}, index < 9 && h("kbd", { "aria-hidden": true }, `${index + 1}`), taskName(task)),
      problem
        ? h("span", { class: "hint" }, t("unready"), " ", causeText(problem))
        : [
            h("span", { class: "hint" }, about(progress)),
            h("progress", { value: yours, max: yours + left || 1, "aria-hidden": true }),
            h("span", {}, t("progress", yours, left), practice?.answers && ` · ${t("score", practice.right, practice.answers)}`),
          ],
    ),
  );
}

// All the works that the reviewer has answered, the latest first. Any of them can be opened and corrected.

import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { ballotOf } from "./outbox.js";
import { Correction } from "./run.js";
import { call } from "./session.js";
import { answerList, t } from "./words.js";
import { answerByKey, step, workScreen } from "./work.js";

const PAGE = 50;

export function answersScreen() {
  const works = new Map(); // A correction moves its work to the front, so a later page can repeat one.
  let total = null;
  let isAsking = false;
  const keyOf = ({ work, final }) => `${work.id}/${final}`;

  async function loadMore() {
    if (isAsking) return;
    isAsking = true;
    const { body } = await call(`review/answers?limit=${PAGE}&offset=${works.size}`);
    for (const each of body?.works ?? []) works.set(keyOf(each), each);
    total = body?.total ?? total;
    isAsking = false;
    redraw();
  }

  function close() {
    const key = keyOf(screen.run.offered);
    screen.run = null;
    redraw();
    document.querySelector(`[data-key="${key}"]`).focus();
    return true;
  }

  function row(offered) {
    const { answers } = ballotOf(offered);
    function onclick() {
      screen.run = new Correction(offered);
      redraw();
    }
    return h(
      "li",
      { key: keyOf(offered) },
      button(
        { class: "card", "data-key": keyOf(offered), onclick },
        h("strong", { dir: "auto" }, offered.work.title ?? offered.work.id),
        h("span", { class: "hint" }, offered.final && `${t("ruling")} · `, answerList(offered.questions, answers)),
      ),
    );
  }

  const list = () =>
    h(
      "div",
      { class: "narrow" },
      h("h1", { tabindex: -1 }, t("yourAnswers")),
      hint(total === null ? t("loading") : t(total ? "answered" : "noAnswers", total)),
      h("ul", { class: "list" }, [...works.values()].map(row)),
      h(
        "div",
        { class: "steps" },
        works.size < total && button({ onclick: loadMore }, t("more")),
        h("a", { href: "#/" }, t("allTasks")),
      ),
    );

  const screen = {
    run: null,
    title: () => t("yourAnswers"),
    draw: () => (screen.run ? workScreen(screen.run, step(t("yourAnswers"), "←", close)) : list()),
    tick: () => total === null && loadMore(),
    onKey: (event) => screen.run && (event.key === "ArrowLeft" ? close() : answerByKey(screen.run, event)),
  };
  return screen;
}

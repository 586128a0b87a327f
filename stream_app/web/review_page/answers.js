// All the works that the reviewer has answered, the latest first. Any of them can be opened and corrected.

import { h, redraw } from "./dom.js";
import { button, hint } from "./elements.js";
import { answerList } from "./guide.js";
import { ballotOf } from "./outbox.js";
import { Answering } from "./run.js";
import { callForWorks } from "./session.js";
import { t } from "./words.js";
import { step, workScreen } from "./work.js";

const PAGE = 50;
const LIST = "#/answers";

/** A correction has an address of its own, so that the browser's Back leads from it to the list. */
export function answersScreen() {
  const works = new Map(); // By address. A correction moves its work to the front, so a later page can repeat one.
  let total = null;
  let isAsking = false;
  let hasListBehind = false; // Whether the history has the list, which it lacks if the page was opened at a work.
  const addressOf = ({ work, final }) => `${LIST}/${work.id}${final ? "/ruling" : ""}`;

  async function loadMore() {
    if (isAsking) return;
    isAsking = true;
    const { body } = await callForWorks(`review/answers?limit=${PAGE}&offset=${works.size}`);
    for (const each of body?.works ?? []) works.set(addressOf(each), each);
    total = body?.total ?? total;
    isAsking = false;
    if (!screen.run) openAddress();
    redraw();
  }

  function openAddress() {
    const left = screen.run?.offered;
    const offered = works.get(location.hash);
    screen.run = offered ? Object.assign(new Answering(), { offered }) : null;
    hasListBehind ||= location.hash === LIST;
    redraw();
    if (left && !offered) document.querySelector(`a[href="${addressOf(left)}"]`).focus();
  }

  function close() {
    if (hasListBehind) history.back();
    else location.replace(LIST);
    return true;
  }

  function row(offered) {
    const { answers } = ballotOf(offered);
    return h(
      "li",
      { key: addressOf(offered) },
      h(
        "a",
        { href: addressOf(offered), class: "card answered" },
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
    onKey: (key) => screen.run && key === "ArrowLeft" && close(),
    onAddress: () => location.hash.startsWith(LIST) && (openAddress(), true),
  };
  return screen;
}

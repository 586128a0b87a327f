// Draws the screen that the address names, under a bar that always says whether every answer is saved.

import { answersScreen } from "./answers.js";
import { h, onRedraw, redraw, render } from "./dom.js";
import { homeScreen } from "./home.js";
import { discard, isKeptSafe, NOTE, startSending, waiting } from "./outbox.js";
import { isClockSet, refreshMe, session } from "./session.js";
import { keepPage } from "./storage.js";
import { taskScreen } from "./task.js";
import { answerText, language, otherLanguage, switchLanguage, t } from "./words.js";

const RETRY_SECONDS = 3;

const [header, main] = ["header", "main"].map((selector) => document.querySelector(selector));

// A screen has `title`, `draw`, `tick` and `onKey`, and a `run` while it shows a work.
let screen = null;
let focused = {};
let triedAt = -Infinity;

function screenFor(address) {
  if (address === "answers") return answersScreen();
  return /^(conflicts|(sample|queue)\/[\w.-]+)$/.test(address) ? taskScreen(address) : homeScreen();
}

function isAdmitted() {
  return session.hasToken && session.me && !session.isRefused;
}

function draw() {
  if (isAdmitted() && !screen) {
    screen = screenFor(location.hash.slice(2));
    queueMicrotask(tick);
  }
  const entries = waiting();
  document.documentElement.lang = language();
  document.title = [isAdmitted() && screen.title(), t("product")].filter(Boolean).join(" · ");
  render(header, bar(entries));
  render(main, warnings(entries), h("div", { key: location.hash }, isAdmitted() ? screen.draw() : door(entries)));
  moveFocus();
}

function bar(entries) {
  const isStuck = entries.length > 0 && (session.trouble || entries.some((each) => each.error));
  const state = isStuck ? "waiting" : entries.length ? "saving" : "saved";
  const text = state === "waiting" ? t("waiting", entries.length) : t(state);
  const [code, name] = otherLanguage();
  return [
    h("a", { href: "#/", class: "brand" }, h("img", { src: "review/icon.svg", alt: "" }), h("span", {}, t("product"))),
    // Not a live region: it changes at every answer. The warning below is one.
    h("p", { id: "state", class: state }, session.me && (entries.length > 0 || !session.isRefused) && text),
    h("button", { type: "button", lang: code, onclick: () => (switchLanguage(), redraw()) }, name),
  ];
}

function warnings(entries) {
  const refused = entries.filter((each) => each.error);
  const stuck = entries.length - refused.length;
  const isAway = isAdmitted() && session.trouble && session.trouble.status !== 429;
  const refusal = (entry) =>
    h(
      "p",
      { class: "warning refused" },
      h(
        "span",
        {},
        t("refused", entry.field === NOTE ? entry.value : answerText(entry.field, entry.value), entry.title ?? entry.id),
        " ",
        h("span", { lang: "en" }, entry.error),
      ),
      h("button", { type: "button", onclick: () => discard(entry) }, t("discard")),
    );
  return h(
    "div",
    { role: "status" },
    isAway && h("p", { class: "warning" }, t("away"), " ", stuck > 0 && t(isKeptSafe() ? "keptHere" : "keptInTab")),
    refused.map(refusal),
  );
}

/** What she sees until the server has taken her token. */
function door(entries) {
  const state = !session.hasToken ? "noLink" : session.isRefused ? "badLink" : session.trouble ? "cannotOpen" : null;
  return h(
    "div",
    { class: "card message" },
    h("h1", { tabindex: -1 }, t(state ?? "loading")),
    state && h("p", {}, t(`${state}Help`)),
    entries.length > 0 && h("p", {}, t("waitForLink", entries.length)),
  );
}

/** A new work or screen is read from its heading. After that the focus follows the active question. */
function moveFocus() {
  const run = isAdmitted() ? screen.run : null;
  const now = { heading: main.querySelector("h1"), work: run?.offered?.work.id, active: run?.active };
  const before = focused;
  focused = now;
  if (now.heading !== before.heading || now.work !== before.work) {
    if (main.contains(document.activeElement) && !now.work && before.work) return;
    now.heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (now.active !== before.active) {
    const question = main.querySelector(".question.active");
    if (!question || question.contains(document.activeElement)) return;
    question.focus({ preventScroll: true });
    question.scrollIntoView({ block: "nearest" });
  }
}

function tick() {
  if (document.hidden) return;
  if (isAdmitted()) screen?.tick();
  const needsAnswer = !isClockSet() || session.isRefused || session.trouble;
  if (needsAnswer && performance.now() - triedAt > RETRY_SECONDS * 1000) {
    triedAt = performance.now();
    refreshMe();
  }
}

addEventListener("keydown", (event) => {
  const { key, target, repeat, ctrlKey, metaKey, altKey } = event;
  if (!isAdmitted()) return;
  screen.onUse?.();
  if (target.matches("textarea")) {
    if (key === "Escape") (main.querySelector(".question.active") ?? main.querySelector("h1")).focus();
    return;
  }
  // A key that is held down must not answer work after work.
  if (ctrlKey || metaKey || altKey || (repeat && !["ArrowUp", "ArrowDown"].includes(key))) return;
  if (key === "Enter" && target.matches("a, button")) return;
  if (screen.onKey(event)) {
    event.preventDefault();
    redraw();
  }
});
addEventListener("focusin", ({ target }) => {
  const question = target.closest(".question:not(.active)")?.dataset.question;
  if (!question) return;
  screen.run.active = screen.run.offered.questions.indexOf(question);
  redraw();
});
addEventListener("pointerdown", () => screen?.onUse?.());
addEventListener("hashchange", () => {
  screen = null;
  redraw();
});

onRedraw(draw);
startSending(() => screen?.onSaved?.());
setInterval(tick, 1000);
redraw();
tick();
addEventListener("load", () => keepPage().catch(() => {})); // Without it, a reload needs the server.

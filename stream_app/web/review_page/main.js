// Draws the screen that the address names, under a bar that always says whether every answer is saved.

import { answersScreen } from "./answers.js";
import { h, onRedraw, redraw, render } from "./dom.js";
import { homeScreen } from "./home.js";
import { discard, isHeldUp, isKeptSafe, NOTE, refusalOf, sayAgain, startSending, waiting } from "./outbox.js";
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
  const [entries, hadFocus] = [waiting(), main.contains(document.activeElement)];
  document.documentElement.lang = language();
  document.title = [isAdmitted() && screen.title(), t("product")].filter(Boolean).join(" · ");
  render(header, bar(entries));
  render(main, warnings(entries), h("div", { key: location.hash }, isAdmitted() ? screen.draw() : door(entries)));
  // Once she has typed in a box it no longer follows its text, and could show a note that is not kept.
  for (const box of main.querySelectorAll("textarea")) if (box.value !== box.textContent) box.value = box.textContent;
  moveFocus(hadFocus && document.activeElement === document.body);
}

/** Whether any request is failing. One route can fail while another works. */
function isAway() {
  return Boolean(session.trouble || isHeldUp() || screen?.run?.failure?.isPassing);
}

function bar(entries) {
  const isStuck = entries.length > 0 && (isAway() || entries.some(refusalOf));
  const state = isStuck ? "waiting" : entries.length ? "saving" : "saved";
  const text = state === "waiting" ? t("waiting", entries.length) : t(state);
  const [code, name] = otherLanguage();
  return [
    h("a", { href: "#/", class: "brand" }, h("img", { src: "review/icon.svg", alt: "" }), h("span", {}, t("product"))),
    h("bdi", { id: "reviewer" }, isAdmitted() && session.me.reviewer), // People share browsers.
    // Not a live region: it changes at every answer. The warning below is one.
    h("p", { id: "state", class: state }, session.me && (entries.length > 0 || !session.isRefused) && text),
    h("button", { type: "button", lang: code, onclick: () => (switchLanguage(), redraw()) }, name),
  ];
}

function warnings(entries) {
  const refused = entries.filter(refusalOf);
  const kept = entries.length > refused.length && t(isKeptSafe() ? "keptHere" : "keptInTab");
  return h(
    "div",
    { role: "status" },
    isAdmitted() && isAway() && h("p", { class: "warning" }, t("away"), " ", kept),
    refused.map(refusal),
  );
}

function refusal(entry) {
  const { id, title, field, value } = entry;
  const { error } = refusalOf(entry);
  const button = (name, act) => h("button", { type: "button", onclick: () => (act(entry), redraw()) }, t(name));
  return h(
    "div",
    { key: `${id}/${field}`, class: "warning refused" },
    h(
      "p",
      {},
      field === NOTE ? t("noteRefused", title ?? id) : t("refused", answerText(field, value), title ?? id),
      " ",
      error ? h("span", { lang: "en" }, error) : t("outranked"),
    ),
    field === NOTE && h("blockquote", { dir: "auto" }, value),
    h("div", { class: "steps" }, button("sayAgain", sayAgain), button("discard", discard)),
  );
}

/** What she sees until the server has taken her token. */
function door(entries) {
  const state = whyNotAdmitted();
  return h(
    "div",
    { key: state, class: "card message" },
    h("h1", { tabindex: -1 }, t(state ?? "loading")),
    state && h("p", {}, t(`${state}Help`)),
    entries.length > 0 && h("p", {}, t("waitForLink", entries.length)),
  );
}

function whyNotAdmitted() {
  if (!session.hasToken) return "noLink";
  if (session.isViewer) return "viewersLink";
  if (session.isRefused) return "badLink";
  return session.trouble ? "cannotOpen" : null;
}

/** A new work or screen is read from its heading. After that the focus follows the active question. */
function moveFocus(wasDropped) {
  const run = isAdmitted() ? screen.run : null;
  const now = { heading: main.querySelector("h1"), work: run?.offered?.work.id, active: run?.active };
  const before = focused;
  focused = now;
  if (now.heading !== before.heading || now.work !== before.work) {
    now.heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (now.active !== before.active) {
    const question = main.querySelector(".question.active");
    if (!question || question.contains(document.activeElement)) return;
    question.focus({ preventScroll: true });
    question.scrollIntoView({ block: "nearest" });
  } else if (wasDropped) startingPoint().focus({ preventScroll: true });
}

function startingPoint() {
  return main.querySelector(".question.active") ?? main.querySelector("h1");
}

function tick() {
  if (document.hidden) return;
  if (isAdmitted()) screen?.tick();
  const needsAnswer = !session.isViewer && (!isClockSet() || session.isRefused || session.trouble);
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
    if (key === "Escape") startingPoint().focus();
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

// Draws the screen that the address names, under a bar that always says whether every answer is saved.

import { answersScreen } from "./answers.js";
import { h, onRedraw, redraw, render } from "./dom.js";
import { button } from "./elements.js";
import { homeScreen } from "./home.js";
import { hasSendFailed, refusalOf, startSending, waiting } from "./outbox.js";
import { pressKey } from "./presses.js";
import { hasToken, isClockSynced, refreshMe, session } from "./session.js";
import { cachePageFiles } from "./storage.js";
import { taskScreen } from "./task.js";
import { warnings } from "./warnings.js";
import { language, otherLanguage, switchLanguage, t } from "./words.js";

const RETRY_SECONDS = 3;

const header = document.querySelector("header");
const main = document.querySelector("main");

// A screen has `title`, `draw`, `tick` and `onKey`, and a `run` while it shows a work. It may have `onUse`,
// `onSaved`, `onLeave`, and `onAddress`, which returns whether a new address is still its own.
let screen = null;
let focused = {};
let triedAt = -Infinity;

function screenFor(address) {
  if (/^answers(\/|$)/.test(address)) return answersScreen();
  return /^(conflicts|(sample|queue)\/[\w.-]+)$/.test(address) ? taskScreen(address) : homeScreen();
}

function isSignedIn() {
  return hasToken() && session.me && !session.isRefused;
}

function closeScreen() {
  screen?.onLeave?.();
  screen = null;
}

function draw() {
  if (!hasToken()) closeScreen();
  if (isSignedIn() && !screen) {
    screen = screenFor(location.hash.slice(2));
    queueMicrotask(tick);
  }
  const entries = waiting();
  const hadFocus = main.contains(document.activeElement);
  document.documentElement.lang = language();
  document.title = [isSignedIn() && screen.title(), t("product")].filter(Boolean).join(" · ");
  render(header, topBar(entries));
  const content = isSignedIn() ? screen.draw() : signInScreen(entries);
  const warned = hasToken() && warnings(entries, isSignedIn() && isFailing());
  render(main, h("div", { id: "warnings", role: "status" }, warned), h("div", { key: location.hash }, content));
  // A textarea that was typed in no longer follows its text content, and could show a note that was discarded.
  for (const box of main.querySelectorAll("textarea")) if (box.value !== box.textContent) box.value = box.textContent;
  moveFocus(hadFocus && document.activeElement === document.body);
}

/** Whether any request is failing. One route can fail while another works. */
function isFailing() {
  return Boolean(session.outage || hasSendFailed() || screen?.run?.failure?.isTransient);
}

function topBar(entries) {
  const isStuck = entries.length > 0 && (isFailing() || !hasToken() || entries.some(refusalOf));
  const state = isStuck ? "waiting" : entries.length ? "saving" : "saved";
  const text = state === "waiting" ? t("waiting", entries.length) : t(state);
  const [code, name] = otherLanguage();
  return [
    h("a", { href: "#/", class: "brand" }, h("img", { src: "review/icon.svg", alt: "" }), h("span", {}, t("product"))),
    h("bdi", { id: "reviewer" }, isSignedIn() && session.me.reviewer), // People share browsers.
    // Not a live region: it changes at every answer. The warning below is one.
    h("p", { id: "state", class: state }, session.me && (entries.length > 0 || isSignedIn()) && text),
    button({ lang: code, onclick: () => (switchLanguage(), redraw()) }, name),
  ];
}

/** The screen that is shown until the server has accepted the token. */
function signInScreen(entries) {
  const state = whyNotSignedIn();
  return h(
    "div",
    { key: state, class: "card message" },
    h("h1", { tabindex: -1 }, t(state ?? "loading")),
    state && h("p", {}, t(`${state}Help`)),
    entries.length > 0 && h("p", {}, t("waitForLink", entries.length)),
  );
}

function whyNotSignedIn() {
  if (!hasToken()) return "noLink";
  if (session.isViewer) return "viewersLink";
  if (session.isRefused) return "badLink";
  return session.outage ? "cannotOpen" : null;
}

/** A new work or screen is read from its heading. After that the focus follows the active question. */
function moveFocus(wasDropped) {
  const run = isSignedIn() ? screen.run : null;
  const now = { heading: main.querySelector("h1"), work: run?.offered?.work.id, active: run?.active };
  const feedback = main.querySelector(".question.active .feedback");
  now.feedback = feedback?.textContent;
  const before = focused;
  focused = now;
  if (now.heading !== before.heading || now.work !== before.work) {
    now.heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (now.feedback && now.feedback !== before.feedback) {
    startingPoint().focus({ preventScroll: true });
    feedback.scrollIntoView({ block: "nearest" }); // It is shorter than the buttons that it replaces.
  } else if (now.active !== before.active) {
    const question = main.querySelector(".question.active");
    if (!question || question.contains(document.activeElement) || document.activeElement.matches("textarea")) return;
    question.focus({ preventScroll: true });
    question.scrollIntoView({ block: "nearest" });
  } else if (wasDropped) startingPoint().focus({ preventScroll: true });
}

function startingPoint() {
  return main.querySelector(".question.active") ?? main.querySelector("h1");
}

function tick() {
  if (document.hidden) return;
  if (isSignedIn()) screen?.tick();
  const needsReply = !session.isViewer && (!isClockSynced() || session.isRefused || session.outage);
  if (needsReply && performance.now() - triedAt > RETRY_SECONDS * 1000) {
    triedAt = performance.now();
    refreshMe();
  }
}

addEventListener("keydown", (event) => {
  const { key, target, repeat, ctrlKey, metaKey, altKey } = event;
  if (!isSignedIn()) return;
  screen.onUse?.();
  if (target.matches("textarea")) {
    if (key === "Escape") startingPoint().focus();
    return;
  }
  // A key that is held down must not answer work after work.
  if (ctrlKey || metaKey || altKey || (repeat && !["ArrowUp", "ArrowDown"].includes(key))) return;
  if (key === "Enter" && target.matches("a, button, summary")) return;
  if (pressKey(screen, event)) {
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
  if (!screen?.onAddress?.()) closeScreen();
  redraw();
});
addEventListener("pagehide", () => screen?.onLeave?.());
addEventListener("visibilitychange", redraw); // Another tab may have signed out while this one slept.

onRedraw(draw);
startSending(() => screen?.onSaved?.());
setInterval(tick, 1000);
redraw();
tick();
addEventListener("load", () => cachePageFiles().catch(() => {})); // Without it, a reload needs the server.

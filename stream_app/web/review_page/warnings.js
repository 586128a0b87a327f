// The warnings above every screen: an outage, unsaved answers, corrections that change no result, and a new guide.

import { h } from "./dom.js";
import { button } from "./elements.js";
import { answerText } from "./guide.js";
import { discard, dismiss, isAllStored, NOTE, overruledEntries, refusalOf, resend } from "./outbox.js";
import { onSingleTap } from "./presses.js";
import { session } from "./session.js";
import { causeText, t } from "./words.js";

/** `entries` are the unsaved ones. */
export function warnings(entries, isFailing) {
  const refused = entries.filter(refusalOf);
  const kept = entries.length > refused.length && t(isAllStored() ? "storedInBrowser" : "storedOnlyInTab");
  return [
    isFailing && h("p", { class: "warning" }, t("serverDown"), " ", kept),
    refused.map(refusal),
    overruledEntries().map(overruled),
    session.hasNewGuide && newGuide(),
  ];
}

function refusal(entry) {
  const { id, title, field, value } = entry;
  return h(
    "div",
    { key: `${id}/${field}`, class: "warning refused" },
    h(
      "p",
      {},
      field === NOTE ? t("noteRefused", title || id) : t("refused", answerText(field, value), title || id),
      " ",
      whyRefused(entry),
    ),
    field === NOTE && h("blockquote", { dir: "auto" }, value),
    h("div", { class: "steps" }, action("resend", resend, entry), action("discard", discard, entry)),
  );
}

function whyRefused(entry) {
  const { error, seen } = refusalOf(entry);
  if (seen) return t("outdated", seen[entry.field].map((answer) => answerText(entry.field, answer)).join(", "));
  return error ? causeText(error) : t("superseded");
}

function overruled(entry) {
  return h(
    "div",
    { key: `${entry.id}/${entry.field}/overruled`, class: "warning overruled" },
    h("p", {}, t("overruled", entry.title || entry.id)),
    h("div", { class: "steps" }, action("dismiss", dismiss, entry)),
  );
}

function newGuide() {
  const close = action("dismiss", () => (session.hasNewGuide = false));
  return h("div", { key: "guide", class: "warning notice" }, h("p", {}, t("guideChanged")), close);
}

function action(name, act, entry) {
  return button({ onclick: onSingleTap(() => act(entry)) }, t(name));
}

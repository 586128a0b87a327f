// The warnings above every screen: an outage, answers that were not saved, and corrections that change no result.

import { h } from "./dom.js";
import { button } from "./elements.js";
import { discard, dismiss, isAllStored, NOTE, overruledEntries, refusalOf, resend } from "./outbox.js";
import { onSingleTap } from "./presses.js";
import { answerText, causeText, t } from "./words.js";

/** `entries` are the unsaved ones. */
export function warnings(entries, isFailing) {
  const refused = entries.filter(refusalOf);
  const kept = entries.length > refused.length && t(isAllStored() ? "storedInBrowser" : "storedOnlyInTab");
  return [
    isFailing && h("p", { class: "warning" }, t("serverDown"), " ", kept),
    refused.map(refusal),
    overruledEntries().map(overruled),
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
      field === NOTE ? t("noteRefused", title ?? id) : t("refused", answerText(field, value), title ?? id),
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
    h("p", {}, t("overruled", entry.title ?? entry.id)),
    h("div", { class: "steps" }, action("dismiss", dismiss, entry)),
  );
}

function action(name, act, entry) {
  return button({ onclick: onSingleTap(() => act(entry)) }, t(name));
}

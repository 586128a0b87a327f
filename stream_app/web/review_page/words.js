// The page's own words in the reviewer's language. Those of the questions are in `guide.js`.

import * as english from "./english.js";
import * as french from "./french.js";
import { store, stored } from "./storage.js";

const LANGUAGES = { en: english, fr: french };

let current = stored("language") ?? (navigator.language.startsWith("fr") ? "fr" : "en");

export function language() {
  return current;
}

/** The other language's code, and its native name. */
export function otherLanguage() {
  return current === "en" ? ["fr", "Français"] : ["en", "English"];
}

export function switchLanguage() {
  [current] = otherLanguage();
  store("language", current);
}

/** The text of this name in the current language. */
export function t(name, ...values) {
  const text = LANGUAGES[current].TEXTS[name];
  return typeof text === "function" ? text(...values) : text;
}

/** A message of the server's, which is in English, in the current language. */
export function causeText(message) {
  return LANGUAGES[current].cause(message);
}

export function taskName(task) {
  return task === "conflicts" ? t("conflicts") : task.split("/")[1];
}

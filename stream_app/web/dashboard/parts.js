// The pieces that several views share.

import { change, listAddress } from "./address.js";
import { h } from "./dom.js";
import { button, hint } from "./elements.js";
import { isPaused, setPaused } from "./feeds.js";
import { clock, count, duration } from "./format.js";
import { words } from "./words.js";

const BEHIND_SECONDS = 10;

/** A view's heading, which gets the focus when the view is opened. */
export function heading(title, subtitle, control) {
  return h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), hint(subtitle), control);
}

export function card(title, ...content) {
  return h("section", { class: "card" }, h("h2", {}, title), content);
}

/** The reminder that the labels are unvalidated. */
export function caveat() {
  return h(
    "p",
    { class: "caveat" },
    h("strong", {}, "These are unvalidated machine labels."),
    " Agreement is not accuracy, auto-accept does not mean “include”,",
    " and no count here is a fact about research.",
  );
}

/** What a panel shows in place of figures. */
export function placeholder(...content) {
  return h("div", { class: "placeholder" }, content);
}

/** One entry of a description list. */
export function fact(name, ...value) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, value));
}

/** A table with a row of column titles. */
export function simpleTable(className, titles, rows) {
  const columns = titles.map((title) => h("th", { scope: "col" }, title));
  return h("table", { class: className }, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, rows));
}

/** A drop-down list. Each of `options` is a value and its title. `onPick` gets the value. */
export function select(attributes, options, onPick) {
  const option = ([value, title]) => h("option", { key: value, value }, title);
  return h("select", { ...attributes, onchange: ({ target }) => onPick(target.value) }, options.map(option));
}

export function routeLabel(route) {
  return h("span", { class: `route ${route}` }, words(route));
}

/** A number of works, as a link to the list of them. A zero has no list to open. */
export function worksLink(number, filters, text = count(number)) {
  return number ? h("a", { href: listAddress(filters) }, text) : text;
}

/** The placeholder for a feed that has no body: it is loading, has failed or is paused. */
export function feedPlaceholder({ failure }) {
  if (isPaused()) return placeholder(h("p", {}, "The page is paused."), resumeButton());
  if (failure?.progress == null) return placeholder(h("p", {}, failure?.error ?? "Loading…"));
  return placeholder(
    h("p", {}, failure.error),
    h("progress", { value: failure.progress, "aria-label": "Building the catalog" }),
  );
}

/** A warning for when a feed's body is old, or is the reply to an earlier path. */
export function notice({ body, time, isCurrent, failure }) {
  const shown = `What you see is from ${clock(time)}${isCurrent ? "" : ", before your last change"}.`;
  let content;
  if (!body) content = null;
  else if (failure) content = h("p", {}, `Not updated. ${failure.error} ${shown}`);
  else if (isPaused()) content = !isCurrent && [h("p", {}, `The page is paused. ${shown}`), resumeButton()];
  else if (body.age_seconds > BEHIND_SECONDS) {
    content = h("p", {}, `These figures are ${duration(body.age_seconds)} old.`);
  }
  return h("div", { role: "status", class: content ? "notice" : null }, content);
}

function resumeButton() {
  return button({ onclick: () => setPaused(false) }, "Resume");
}

/** `first` counts from 0. `previous` and `next` are offsets, or null where there is no such page. */
export function pager({ first, rows, total, previous, next, onTurn }) {
  // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
  function turn(title, offset) {
    function onclick() {
      if (offset == null) return;
      change({ offset: offset || null });
      onTurn();
    }
    return button({ "aria-disabled": offset == null, onclick }, title);
  }

  return h(
    "footer",
    { class: "pager" },
    h("p", { role: "status" }, rows && `${count(first + 1)}–${count(first + rows)} of ${count(total)}`),
    turn("Previous", previous),
    turn("Next", next),
  );
}

/** The `previous` and `next` of a pager, for pages of one `size`. */
export function pagesAround(offset, size, total) {
  return { previous: offset ? Math.max(offset - size, 0) : null, next: offset + size < total ? offset + size : null };
}

/** What a list shows when its address points beyond its last row. */
export function pastTheEnd() {
  return placeholder(
    h("p", {}, "The list ends before this page."),
    button({ onclick: () => change({}) }, "Go to the first page"),
  );
}

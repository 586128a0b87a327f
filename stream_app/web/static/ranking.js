// The venue or the institution table. The server searches, sorts and pages it, so its size costs nothing here.

import { poll } from "./api.js";
import { GROUPS } from "./columns.js";
import { h, placeholder, render } from "./dom.js";
import { count } from "./format.js";
import { words } from "./words.js";

const PAGE = 10;
const REFRESH_SECONDS = 5;
const TYPING_MILLISECONDS = 250;
const COLUMNS = GROUPS.flatMap(({ columns }) =>
  columns.map((column, index) => ({ ...column, first: !index })),
);

export function startRanking(noun, hint) {
  const plural = `${noun}s`;
  const query = { sort: "works", order: "desc", q: "", offset: 0, limit: PAGE };
  const path = () => `${plural}?${new URLSearchParams(query)}`;
  let page, shownPath, problem, typing;

  const ask = poll(path, REFRESH_SECONDS, ({ body, error }) => {
    if (body && query.offset && query.offset >= body.total) return change({ offset: 0 });
    // After a failure the old rows stay, unless they answer another question.
    if (body || shownPath !== path()) page = body && { ...body, ...query };
    [shownPath, problem] = [path(), error];
    draw();
  });

  function change(changes) {
    Object.assign(query, { offset: 0 }, changes);
    ask();
    draw();
  }

  function search({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => change({ q: target.value.trim() }), TYPING_MILLISECONDS);
  }

  function heading({ key, title, first }) {
    const sorted = query.sort === key;
    const order = (sorted ? query.order === "desc" : key === "name") ? "asc" : "desc";
    return h(
      "th",
      { scope: "col", class: first ? "first" : null, "aria-sort": sorted ? `${query.order}ending` : null },
      h("button", { type: "button", onclick: () => change({ sort: key, order }) }, title),
    );
  }

  // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
  function pager(title, offset) {
    const possible = offset >= 0 && offset < page?.total;
    const onclick = () => possible && change({ offset });
    return h("button", { type: "button", "aria-disabled": !possible, onclick }, title);
  }

  function draw() {
    const groups = GROUPS.map(({ title, columns }) =>
      h(title ? "th" : "td", { colspan: columns.length, class: "first" }, title),
    );
    const table = h(
      "table",
      { "aria-label": words(plural), "aria-busy": shownPath !== path() },
      h(
        "thead",
        {},
        h("tr", { class: "groups" }, h("td", {}), groups),
        h("tr", {}, [{ key: "name", title: words(noun) }, ...COLUMNS].map(heading)),
      ),
      h(
        "tbody",
        { class: "live" },
        page?.rows.map((row) => tableRow(row, noun, query.sort)),
      ),
    );
    const label = `Search ${plural}`;
    const range = page?.total && `${count(page.offset + 1)}–${count(page.offset + page.rows.length)}`;
    render(
      document.getElementById(plural),
      h(
        "header",
        { class: "heading" },
        h("h2", {}, words(plural)),
        h("p", { class: "hint" }, hint),
        h("input", {
          type: "search",
          placeholder: label,
          "aria-label": label,
          maxlength: 200,
          oninput: search,
        }),
      ),
      h(
        "div",
        { class: "card" },
        h("div", { class: "scroller" }, table),
        h("div", { role: "status" }, !page?.total && placeholder(whyEmpty())),
        h(
          "footer",
          {},
          h("p", {}, range && [`${range} of ${count(page.total)}`, problem && `. Not updated. ${problem}`]),
          pager("Previous", query.offset - PAGE),
          pager("Next", query.offset + PAGE),
        ),
      ),
    );
  }

  function whyEmpty() {
    if (!page) return problem ?? "Loading…";
    return page.q ? `No ${noun} has “${page.q}” in its name.` : `No ${plural} yet.`;
  }

  draw();
}

function tableRow(row, noun, sort) {
  const name = row.name === null ? h("em", {}, `No ${noun}`) : h("bdi", { title: row.name }, row.name);
  const cells = COLUMNS.map(({ key, first, cell }) =>
    h("td", { class: `${first ? "first" : ""} ${key === sort ? "sorted" : ""}` }, cell(row)),
  );
  return h("tr", {}, h("th", { scope: "row" }, name), cells);
}

// What the page shows in place of every view once the server has refused the token.

import { h } from "./dom.js";
import { hint } from "./elements.js";
import { token } from "./session.js";

export function refusalCard(status) {
  const [title, ...advice] = messageFor(status);
  return h(
    "section",
    { key: "refusal", id: "refusal", class: "card" },
    h("h1", { tabindex: -1 }, title),
    h("p", {}, advice),
    hint("The lead makes a viewer’s link with this command:"),
    h("code", {}, "metacan-stream reviewers add NAME ", h("span", {}, "--viewer")),
  );
}

function messageFor(status) {
  if (!token) return ["You need a link", "Open the viewer’s link that the review’s lead sent you, or ask for one."];
  if (status === 401) {
    return ["This link does not work", "It was revoked, or is not whole. Ask the review’s lead for a new one."];
  }
  return [
    "This is a reviewer’s link",
    "Reviewers work without seeing the machine’s labels, so it opens only ",
    h("a", { href: "review", onclick: openReviewPage }, "the review page"),
    ".",
  ];
}

/** The token is added only now, so that no address on the page shows it. */
function openReviewPage(event) {
  event.preventDefault();
  location.assign(`review#${token}`);
}

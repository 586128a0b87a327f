// Draws the view that the address names. It does so again whenever the address or a reply changes.

import { accuracy } from "./accuracy.js";
import { here, onNavigate } from "./address.js";
import { conditionOf } from "./condition.js";
import { h, onRedraw, redraw, render } from "./dom.js";
import { estimates } from "./estimates.js";
import { collectFeeds, feed, isPaused, setPaused } from "./feeds.js";
import { keepingFocus } from "./focus.js";
import { harvestPage } from "./harvest.js";
import { harvests } from "./harvests.js";
import { freshness, troubleBanner } from "./health.js";
import { overview } from "./overview.js";
import { institutions, venues } from "./ranking.js";
import { refusalCard } from "./refusal.js";
import { sampleWorks } from "./sample-works.js";
import { session, signOut, token } from "./session.js";
import { teachers } from "./teachers.js";
import { verdicts } from "./verdicts.js";
import { workPage } from "./work.js";
import { works } from "./works.js";

// A view is a function from the state to its content. It asks `feed` for whatever else it shows.
// `item` draws an address that goes on after a slash, such as `#works/W123`.
// No element may have a view's name as its id, or the browser would scroll to it and drop the focus.
const VIEWS = [
  { name: "overview", title: "Overview", draw: overview },
  { name: "works", title: "Works", draw: works, item: workPage },
  { name: "harvests", title: "Harvests", draw: harvests, item: harvestPage },
  { name: "verdicts", title: "Verdicts", draw: verdicts },
  { name: "accuracy", title: "Accuracy", draw: accuracy, item: sampleWorks },
  { name: "estimates", title: "Estimates", draw: estimates },
  { name: "teachers", title: "Teachers", draw: teachers },
  { name: "venues", title: "Venues", draw: venues },
  { name: "institutions", title: "Institutions", draw: institutions },
];

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const status = document.querySelector("#freshness");
const pause = document.querySelector("#pause");
const skip = document.querySelector("#skip");
const account = document.querySelector("#account");

/** Uses no feed, so polling stops. */
function drawRefusal() {
  document.body.className = "refused";
  render(nav);
  render(status);
  render(main, refusalCard(session.refusal));
  document.title = `${main.querySelector("h1").textContent} · MétaCan triage`;
}

function drawView() {
  const { name, item, query } = here();
  const view = VIEWS.find((each) => each.name === name) ?? VIEWS[0];
  const summary = feed("summary", "summary", { seconds: 1, slowest: 2 });
  const points = feed("history", "history", { seconds: 2 }).body?.points ?? [];
  const condition = conditionOf(summary, points, isPaused());
  const content = ((item && view.item) || view.draw)({ item, query, summary, points, condition });

  document.body.dataset.tone = condition.tone;
  document.body.classList.toggle("outdated", condition.outdated);
  render(
    nav,
    VIEWS.map((each) =>
      h("a", { href: `#${each.name}`, "aria-current": each === view ? "page" : null }, each.title),
    ),
  );
  render(status, freshness(condition, summary));
  render(pause, isPaused() ? "Resume" : "Pause");
  render(
    main,
    view !== VIEWS[0] && troubleBanner(condition),
    h("div", { key: `${view.name}/${item}`, class: "view" }, content),
  );

  const alarm = condition.isTrouble || condition.tone === "idle" ? condition.headline : null;
  const page = item && view.item ? main.querySelector("h1").textContent : view.title;
  document.title = [alarm, page, summary.body?.prefix, "MétaCan triage"].filter(Boolean).join(" · ");
}

function focusHeading(options) {
  main.querySelector("h1").focus(options);
}

onRedraw(() => keepingFocus(() => collectFeeds(session.refusal ? drawRefusal : drawView)));

onNavigate(({ isOtherPage, isRevisit }) => {
  if (isOtherPage) setPaused(false); // The new view has no figures from the time of the pause.
  redraw();
  if (!isOtherPage) return;
  focusHeading({ preventScroll: true });
  if (!isRevisit) scrollTo(0, 0);
});

account.hidden = !token;
account.querySelector("button").onclick = signOut;
pause.onclick = () => setPaused(!isPaused());
skip.onclick = (event) => {
  event.preventDefault(); // The fragment is the view's address, so it must stay as it is.
  focusHeading();
};
redraw();

// Is it healthy, and when will it catch up?

import { STALE_SECONDS } from "./feeds.js";
import { clock, count, counted, duration } from "./format.js";

const MANY_REFUSED = 0.05; // As a share of the works and the dead letters together.
const IN_FLIGHT_SECONDS = 5; // A steady feed always has a few seconds of input on its way.
const SETTLING_SECONDS = 10; // The rate spans this long, so it says nothing yet of a younger backlog.

/**
 * `summary` is the feed of that name, and `points` the history. In the verdict, `outdated` says that the
 * figures no longer describe the present, and `isTrouble` that every view and the tab's title should tell.
 */
export function verdictOf(summary, points, paused) {
  const shown = summary.time ? `The figures are from ${clock(summary.time)}.` : "";
  const found = stateOf(summary, points, shown);
  if (!paused) return found;
  // A pause must not hide what was already known to be wrong.
  if (found.isTrouble) return { ...found, explanation: `${found.explanation} This page is paused.` };
  return verdict("idle", "Paused", `This page is paused, and asks for nothing. ${shown}`);
}

function stateOf({ body, failure, isSilent }, points, shown) {
  const outdated = true;
  if (failure?.status === 503) {
    return verdict("busy", failure.busy ? "Busy" : "Loading", `${failure.error} ${shown}`, { outdated });
  }
  if (failure) return verdict("bad", "Disconnected", `${failure.error} ${shown}`, { outdated });
  if (!body) return verdict("idle", "Connecting", "Asking the server for its figures.");
  if (isSilent) return verdict("warning", "Out of date", `${shown} No answer has come since.`, { outdated });

  const { worker, age_seconds: age } = body;
  if (age > STALE_SECONDS) {
    const cause = worker.problem ?? "The server has not heard from Kafka.";
    return verdict("warning", "Out of date", `The figures are ${duration(age)} old. ${cause}`, { outdated });
  }
  if (body.worker_is_silent) return verdict("warning", "Out of date", worker.problem, { outdated });
  if (!worker.ready) return verdict("warning", "Worker not ready", worker.problem);
  return withRefusals(progressOf(body, points), body);
}

/** Workers that keep up by refusing much of their input are not healthy. */
function withRefusals(found, { works, dead_letters: refused }) {
  const share = refused / (works + refused);
  if (found.tone !== "good" || !(share >= MANY_REFUSED)) return found;
  const refusals = `${counted(refused, "message")}, against ${counted(works, "work")} routed`;
  const explanation = `The workers keep up, but have refused ${refusals}.`;
  return verdict("caution", `${count(refused)} refused`, explanation, found);
}

function progressOf({ lag, rate, catch_up_seconds: left, works, dead_letters: refused }, points) {
  const waiting = `${counted(lag, "message")} waiting`;
  const keepsUp = (point) => point.lag <= point.rate * IN_FLIGHT_SECONDS;

  if (!lag && !works && !refused) {
    return verdict("good", "Ready", "Send records with “metacan-stream publish”.", { catchUp: "No lag" });
  }
  if (keepsUp({ lag, rate })) {
    return lag || rate
      ? verdict("good", "Healthy", "Records are routed as they arrive.", { catchUp: "Keeping up" })
      : verdict("good", "Healthy", "Every record has been handled.", { catchUp: "Caught up" });
  }
  if (left) {
    const catchUp = `about ${duration(left)}`;
    return verdict("busy", "Catching up", `${waiting}, and ${catchUp} to go.`, { catchUp });
  }
  const recent = points.filter((point) => point.time >= points.at(-1).time - SETTLING_SECONDS);
  if (rate === null || recent.length === points.length || recent.some(keepsUp)) {
    return verdict("busy", "Working", `${waiting}. It is too early to tell how long that will take.`);
  }
  const catchUp = "Not at this rate";
  return rate
    ? verdict("warning", "Falling behind", `${waiting}, and the lag is not shrinking.`, { catchUp })
    : verdict("bad", "Stalled", `${waiting}, and none is being handled.`, { catchUp });
}

function verdict(tone, headline, explanation, { catchUp = "–", outdated = false } = {}) {
  const isTrouble = outdated || tone === "warning" || tone === "bad";
  return { tone, headline, explanation, catchUp, outdated, isTrouble };
}

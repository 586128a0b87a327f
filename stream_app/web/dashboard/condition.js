// The deployment's condition: whether it is healthy, and when it will catch up.

import { STALE_SECONDS } from "./feeds.js";
import { clock, count, counted, duration } from "./format.js";

const MANY_REFUSED = 0.05; // As a share of the works and the dead letters together.
const IN_FLIGHT_SECONDS = 5; // A steady feed always has a few seconds of input on its way.
const SETTLING_SECONDS = 10; // The rate spans this long, so it says nothing yet of a younger backlog.
const TWO_POLICIES =
  "A new policy has not reached every work yet, so the figures mix it with the old one. " +
  "If “metacan-stream policy apply” is not running, the next “run” finishes the change.";

/**
 * The condition, from the `summary` feed and the history's `points`. Its `outdated` says that the figures are
 * stale, and its `isTrouble` that every view and the tab's title should show a warning.
 */
export function conditionOf(summary, points, paused) {
  const shown = summary.time ? `The figures are from ${clock(summary.time)}.` : "";
  const found = stateOf(summary, points, shown);
  if (!paused) return found;
  // A pause must not hide what was already known to be wrong.
  if (found.isTrouble) return { ...found, explanation: `${found.explanation} This page is paused.` };
  return condition("idle", "Paused", `This page is paused, and asks for nothing. ${shown}`);
}

function stateOf({ body, failure, isSilent }, points, shown) {
  const outdated = true;
  if (failure?.status === 503) {
    return condition("busy", failure.busy ? "Busy" : "Loading", `${failure.error} ${shown}`, { outdated });
  }
  if (failure) return condition("bad", "Disconnected", `${failure.error} ${shown}`, { outdated });
  if (!body) return condition("idle", "Connecting", "Asking the server for its figures.");
  if (isSilent) return condition("warning", "Out of date", `${shown} No answer has come since.`, { outdated });

  const { worker, age_seconds: age } = body;
  if (age > STALE_SECONDS) {
    const cause = worker.problem ?? "The server has not heard from Kafka.";
    return condition("warning", "Out of date", `The figures are ${duration(age)} old. ${cause}`, { outdated });
  }
  if (body.worker_is_silent) return condition("warning", "Out of date", worker.problem, { outdated });
  if (!worker.ready) return condition("warning", "Worker not ready", worker.problem);
  const progress = body.any_worker_is_running === false ? withoutWorkers(body) : progressOf(body, points);
  if (body.policy_is_unfinished && !progress.isTrouble) return condition("warning", "Two policies", TWO_POLICIES);
  return withRefusals(progress, body);
}

/** Workers that keep up by refusing much of their input are not healthy. */
function withRefusals(found, { works, dead_letters: refused }) {
  const share = refused / (works + refused);
  if (found.tone !== "good" || !(share >= MANY_REFUSED)) return found;
  const refusals = `${counted(refused, "message")}, against ${counted(works, "work")} routed`;
  const explanation = `The workers keep up, but have refused ${refusals}.`;
  return condition("caution", `${count(refused)} refused`, explanation, found);
}

/** Having no worker is usual after `run --once`, so it is trouble only while something waits for one. */
function withoutWorkers({ lag, verdicts }) {
  const start = "Start one with “metacan-stream run”";
  if (!lag && !verdicts?.lag) {
    const explanation = `No worker is running, and nothing is waiting. ${start} to handle new records and verdicts.`;
    return condition("idle", "No worker", explanation, { catchUp: "Caught up" });
  }
  const waiting = lag ? counted(lag, "message") : counted(verdicts.lag, "verdict");
  return condition("bad", "No worker", `${waiting} waiting, and no worker is running. ${start}.`);
}

function progressOf(body, points) {
  const { lag, rate, catch_up_seconds: left, works, dead_letters: refused } = body;
  const waiting = `${counted(lag, "message")} waiting`;
  const keepsUp = (point) => point.lag <= point.rate * IN_FLIGHT_SECONDS;

  if (!lag && !rate && body.any_worker_is_running === null) {
    const explanation = "Nothing is waiting. Kafka has not told this server whether a worker is running.";
    return condition("good", "Caught up", explanation, { catchUp: "No lag" });
  }
  if (!lag && !works && !refused) {
    return condition("good", "Ready", "Send records with “metacan-stream publish”.", { catchUp: "No lag" });
  }
  if (keepsUp({ lag, rate })) {
    return lag || rate
      ? condition("good", "Healthy", "Records are routed as they arrive.", { catchUp: "Keeping up" })
      : condition("good", "Healthy", "Every record has been handled.", { catchUp: "Caught up" });
  }
  if (left) {
    const catchUp = `about ${duration(left)}`;
    return condition("busy", "Catching up", `${waiting}, and ${catchUp} to go.`, { catchUp });
  }
  const recent = points.filter((point) => point.time >= points.at(-1).time - SETTLING_SECONDS);
  if (rate === null || recent.length === points.length || recent.some(keepsUp)) {
    return condition("busy", "Working", `${waiting}. It is too early to tell how long that will take.`);
  }
  const catchUp = "Not at this rate";
  return rate
    ? condition("warning", "Falling behind", `${waiting}, and the lag is not shrinking.`, { catchUp })
    : condition("bad", "Stalled", `${waiting}, and none is being handled.`, { catchUp });
}

function condition(tone, headline, explanation, { catchUp = "–", outdated = false } = {}) {
  const isTrouble = outdated || tone === "warning" || tone === "bad";
  return { tone, headline, explanation, catchUp, outdated, isTrouble };
}

// Is it healthy, and when will it catch up?

import { clock, counted, duration } from "./format.js";

const STALE_SECONDS = 5;
const IN_FLIGHT_SECONDS = 5; // A steady feed always has a few seconds of input on its way.
const SETTLING_SECONDS = 10; // The rate spans this long, so it says nothing yet of a younger backlog.

/**
 * `reply` is the latest one for the summary, `seenAt` the time of the last figures, `points` the history.
 * The verdict's `outdated` says that the figures on the page no longer describe the present.
 */
export function verdictOf({ reply, seenAt, points, paused }) {
  const shown = seenAt ? `The figures are from ${clock(seenAt)}.` : "";
  if (paused) return verdict("idle", "Paused", `Only this page is paused. ${shown}`);
  if (!reply) return verdict("idle", "Connecting", "Asking the server for its figures.");
  if (reply.status === 503) {
    return verdict("busy", reply.busy ? "Busy" : "Loading", `${reply.error} ${shown}`, { outdated: true });
  }
  if (!reply.body) {
    return verdict("bad", "Disconnected", `${reply.error} Trying again. ${shown}`, { outdated: true });
  }

  const { worker, age_seconds: age } = reply.body;
  if (age > STALE_SECONDS) {
    const cause = worker.problem ?? "The server has not heard from Kafka.";
    return verdict("warning", "Out of date", `The figures are ${duration(age)} old. ${cause}`, {
      outdated: true,
    });
  }
  if (!worker.ready) return verdict("warning", "Worker not ready", worker.problem);
  return progressOf(reply.body, points);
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
  return { tone, headline, explanation, catchUp, outdated };
}

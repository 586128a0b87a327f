// Answers on their way to the server. Each is stored in the browser first, and leaves only once Kafka has it.
//
// An entry is one answer or one note. It keeps its time, so sending it twice, or from two tabs, does no harm.

import { redraw } from "./dom.js";
import { call, isClockSet, isPassing, serverTime, session } from "./session.js";
import { isDurable, keysUnder, store, stored } from "./storage.js";

export const NOTE = "note";

const TYPING_MILLISECONDS = 800;
const RETRY_MILLISECONDS = 2000;
const AHEAD_MILLISECONDS = 30_000;

const given = new Map(); // This tab's entries by key, even after another tab has sent them.
const confirmed = new Map(); // Her ballots, as the server gave them after saving.
let timer;
let isSending = false;
let onSaved;

// By name and not by token, so that a new link takes up what a revoked one left.
const folder = () => `outbox/${encodeURIComponent(session.me.prefix)}/${encodeURIComponent(session.me.reviewer)}/`;
const keyOf = ({ id, final, field }) => `${folder()}${id}/${final}/${field}`;
const timeOf = (ballot) => (ballot.time ? Date.parse(ballot.time) : 0);

/** All of her entries in this browser, the oldest first. One that the server refused has an `error`. */
export function waiting() {
  const entries = session.me ? keysUnder(folder()).map((key) => stored(key)) : [];
  return entries.filter(Boolean).sort((one, other) => one.time - other.time);
}

export function isKeptSafe() {
  return !session.me || isDurable(folder());
}

/** Her ballot on a work, as the server last gave it. */
export function savedBallot({ work, final, yours }) {
  const later = confirmed.get(`${work.id}/${final}`);
  return later && timeOf(later) >= timeOf(yours) ? later : yours;
}

/** The same with what she has said since: `{answers, note, time}`. */
export function ballotOf(offered) {
  const saved = savedBallot(offered);
  const ballot = { answers: { ...saved.answers }, note: saved.note ?? "", time: timeOf(saved) };
  for (const field of [...offered.questions, NOTE]) {
    const key = keyOf({ id: offered.work.id, final: offered.final, field });
    const entry = stored(key) ?? (given.get(key)?.time > timeOf(saved) && given.get(key));
    if (!entry) continue;
    ballot.time = Math.max(ballot.time, entry.time);
    if (field === NOTE) ballot.note = entry.value;
    else if (entry.value === null) delete ballot.answers[field];
    else ballot.answers[field] = entry.value;
  }
  return ballot;
}

/** Records an answer to the question `field`, or the `NOTE`. Null takes an answer back. */
export function say(offered, field, value) {
  const { id, title } = offered.work;
  const time = Math.max(serverTime(), ballotOf(offered).time + 1);
  const entry = { id, title, final: offered.final, field, value, time, isGuessed: !isClockSet() };
  store(keyOf(entry), entry);
  given.set(keyOf(entry), entry);
  sendSoon(field === NOTE ? TYPING_MILLISECONDS : 0);
}

export function discard(entry) {
  store(keyOf(entry), null);
  given.delete(keyOf(entry));
  redraw();
}

/** Starts sending, and calls `listener` after each entry that is saved. */
export function startSending(listener) {
  onSaved = listener;
  sendSoon(0);
  addEventListener("online", () => sendSoon(0));
  addEventListener("storage", redraw);
  addEventListener("beforeunload", (event) => isKeptSafe() || event.preventDefault());
}

function sendSoon(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(sendAll, milliseconds);
}

async function sendAll() {
  if (isSending) return;
  isSending = true;
  let entry;
  // The clock is set by the first reply, which also shows that the token is still hers.
  while (isClockSet() && (entry = waiting().find((each) => !each.error)) && (await send(entry))) redraw();
  isSending = false;
  if (entry) redraw();
  sendSoon(RETRY_MILLISECONDS);
}

/** Returns whether the server has settled it, one way or the other. */
async function send(entry) {
  const key = keyOf(entry);
  // It was given with the server away, and this device's clock had jumped. No correction could follow it.
  if (entry.isGuessed && entry.time > serverTime() + AHEAD_MILLISECONDS) {
    given.delete(key);
    store(key, (entry = { ...entry, time: serverTime(), isGuessed: false }));
  }
  const { id, final, field, value, time } = entry;
  const said = field === NOTE ? { answers: {}, note: value.toWellFormed() } : { answers: { [field]: value } };
  const result = await call("verdicts", { id, final, ...said, time: new Date(time).toISOString() });
  if (isPassing(result) || result.status === 404) return false;

  if (result.body) confirmed.set(`${id}/${final}`, result.body.yours);
  if (stored(key)?.time === time) store(key, result.body ? null : { ...entry, error: result.error });
  if (result.body) onSaved();
  return true;
}

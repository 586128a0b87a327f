// Answers on their way to the server. Each is stored in the browser first, and is removed only once Kafka has it.
//
// An entry is one answer or one note. It keeps its time, so sending it twice, or from two tabs, does no harm.
// Its `after` is the time of the saved ballot that it amends. A ruling's `seen` has the answers that it rules on.
// A `practice` answer waits here too. It cannot be changed, and the reply to it has the settled answer.

import { redraw } from "./dom.js";
import { call, hasToken, isClockSynced, isOpeningLink, refreshMe, serverTime, session } from "./session.js";
import { keysUnder, store, stored } from "./storage.js";

export const NOTE = "note";

const TITLE_LENGTH = 1000; // The server compares no more of it.
const TYPING_MILLISECONDS = 800;
const ANSWER_MILLISECONDS = 300; // The next key may show that this one was the first letter of a note.
const RETRY_MILLISECONDS = 2000;
const AHEAD_MILLISECONDS = 30_000;

// Each of these maps is keyed by `keyOf(entry)`.
const own = new Map(); // This tab's entries, until the server replies. Storage can be full, or be cleared.
const saved = new Map(); // The `value`, the `time` and any `settled` answer that the server had after saving.
const refusals = new Map(); // The `time` of an entry that was not saved, and the server's `error` and `seen`.
const overruled = new Map(); // The corrections that were saved though a ruling decides their question.

let timer;
let isSending = false;
let hasFailed = false;
let onSaved;

// Keyed by the reviewer's name and not by token, so that a new link sends what a revoked one left.
const keyPrefix = () => `outbox/${encodeURIComponent(session.me.prefix)}/${encodeURIComponent(session.me.reviewer)}/`;
const keyOf = ({ id, final, practice, field }) => `${keyPrefix()}${id}/${practice ? "practice" : final}/${field}`;
const keyIn = ({ work, final, practice }, field) => keyOf({ id: work.id, final, practice, field });
const timeOf = (ballot) => new Date(ballot.time ?? 0).getTime();

/** All of the reviewer's unsaved entries in this browser, the oldest first. */
export function waiting() {
  const keys = new Set(session.me && [...keysUnder(keyPrefix()), ...own.keys()]);
  return [...keys].map(entryAt).filter(Boolean).sort((one, other) => one.time - other.time);
}

/**
 * Gives `{error, seen}` if the server did not save the entry. With no `error`, it had a later answer by this
 * reviewer. With `seen`, the entry is a ruling, and the reviewers' answers have changed to those.
 */
export function refusalOf(entry) {
  const refusal = refusals.get(keyOf(entry));
  return refusal?.time === entry.time ? refusal : null;
}

/** The saved corrections that change no result, until they are dismissed. */
export function overruledEntries() {
  return [...overruled.values()];
}

export function dismiss(entry) {
  overruled.delete(keyOf(entry));
}

/** Whether the last attempt to send an entry failed. */
export function hasSendFailed() {
  return hasFailed;
}

/** Whether all of this tab's entries would survive a reload. */
export function isAllStored() {
  return [...own].every(([key, { time }]) => stored(key)?.time >= time);
}

/** The reviewer's ballot on a work as the server has it: `{answers, note, time}`, and in practice `settled`. */
export function savedBallot(offered) {
  const ifNewer = (entry) => entry?.time >= timeOf(offered.yours) && entry;
  return amended(offered.yours, offered, (key) => ifNewer(saved.get(key)));
}

/** The saved ballot, with the unsaved entries applied. */
export function ballotOf(offered) {
  return amended(savedBallot(offered), offered, entryAt);
}

/** Whether a question still needs the reviewer. One with a challenged ruling does until she answers it anew. */
export function isOpen(offered, field) {
  if (!(field in ballotOf(offered).answers)) return true;
  const key = keyIn(offered, field);
  const isAnsweredAnew = entryAt(key) || saved.get(key)?.time > timeOf(offered.yours);
  return field in (offered.challenged ?? {}) && !isAnsweredAnew;
}

/** Records an answer to the question `field`, or the `NOTE`. Null takes an answer back. */
export function record(offered, field, value) {
  const { work, final, task, practice = false } = offered;
  const title = [...(work.title ?? "")].slice(0, TITLE_LENGTH).join("");
  const shown = { id: work.id, title, guide: session.me.guide, task, practice };
  const time = Math.max(serverTime(), ballotOf(offered).time + 1);
  const isRuling = final && field !== NOTE && value !== null;
  const seen = isRuling ? { [field]: offered.theirs.flatMap(({ answers }) => answers[field] ?? []) } : null;
  put({ ...shown, final, field, value, time, after: savedBallot(offered).time, seen });
  if (practice) sendSoon(0);
  else sendSoon(field === NOTE || offered.challenged ? TYPING_MILLISECONDS : ANSWER_MILLISECONDS);
}

/** Puts an earlier answer back. To send a challenged ruling again would confirm it, so that is avoided. */
export function restore(offered, field, value) {
  const entry = entryAt(keyIn(offered, field));
  const isUnsent = entry && !isSending && (savedBallot(offered).answers[field] ?? null) === value;
  if (isUnsent && field in (offered.challenged ?? {})) discard(entry);
  else record(offered, field, value);
}

/** Sends a refused entry again, with a time that makes it the latest answer. */
export function resend(entry) {
  const after = Math.max(entry.after, saved.get(keyOf(entry))?.time ?? 0);
  const seen = refusalOf(entry).seen ?? entry.seen;
  put({ ...entry, time: Math.max(serverTime(), after + 1, entry.time + 1), after, seen });
  sendSoon(0);
}

/** Removes an entry, but not a later one that has taken its place. */
export function discard(entry) {
  const key = keyOf(entry);
  if (own.get(key)?.time <= entry.time) own.delete(key);
  if (stored(key)?.time <= entry.time) store(key, null);
}

/** Starts sending, and calls `listener` after each entry that is saved. */
export function startSending(listener) {
  onSaved = listener;
  sendSoon(0);
  addEventListener("online", () => sendSoon(0));
  addEventListener("storage", redraw);
  // Stored entries are at risk too: a private window forgets them, and a page cannot tell that it is in one.
  addEventListener("beforeunload", (event) => {
    const isOnlyReloading = isOpeningLink() && isAllStored();
    if (waiting().length > 0 && !isOnlyReloading) event.preventDefault();
  });
}

function put(entry) {
  own.set(keyOf(entry), entry);
  store(keyOf(entry), entry);
}

/** The later of this tab's entry and the stored one, which may be another tab's. */
function entryAt(key) {
  const mine = own.get(key);
  const kept = stored(key);
  return kept?.time > mine?.time ? kept : (mine ?? kept);
}

function amended(ballot, offered, entryFor) {
  const { answers, settled, note } = ballot;
  const result = { answers: { ...answers }, settled: { ...settled }, note: note ?? "", time: timeOf(ballot) };
  for (const field of [...offered.questions, NOTE]) {
    const entry = entryFor(keyIn(offered, field));
    if (!entry) continue;
    result.time = Math.max(result.time, entry.time);
    if (field === NOTE) result.note = entry.value;
    else if (entry.value === null) delete result.answers[field];
    else result.answers[field] = entry.value;
    if (entry.settled !== undefined) result.settled[field] = entry.settled;
  }
  return result;
}

function sendSoon(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(sendAll, milliseconds);
}

async function sendAll() {
  if (isSending) return;
  isSending = true;
  const next = () => hasToken() && waiting().find((each) => !refusalOf(each));
  hasFailed &&= Boolean(next());
  if (next() && !isClockSynced()) await refreshMe();
  for (let entry = next(); entry; entry = next()) {
    hasFailed = !(isClockSynced() && (await send(entry)));
    redraw();
    if (hasFailed) break;
  }
  isSending = false;
  sendSoon(RETRY_MILLISECONDS);
}

/** Returns whether the server saved or refused the entry, and false if it must be sent again. */
async function send(entry) {
  // If this device's clock had jumped ahead, the server would refuse the time, or no correction could follow it.
  const latest = Math.max(serverTime(), entry.after + 1);
  if (entry.time > latest + AHEAD_MILLISECONDS) {
    entry = { ...entry, time: latest };
    put(entry);
  }

  const { id, final, field, value, time, seen, title, guide, task, practice } = entry;
  const content = field === NOTE ? { answers: {}, note: value } : { answers: { [field]: value } };
  const verdict = { id, final, ...content, seen, title, guide, task, practice, time: new Date(time).toISOString() };
  const { body, ...failure } = await call("verdicts", verdict, final ? [400, 403, 409, 413] : [400, 413]);
  if (failure.isTransient) return false;

  const savedValue = body && (field === NOTE ? (body.yours.note ?? "") : (body.yours.answers[field] ?? null));
  if (body) saved.set(keyOf(entry), { value: savedValue, time: timeOf(body.yours), settled: body.yours.settled?.[field] });
  if (savedValue === value || body?.practice) {
    discard(entry);
    if (body.ruled.includes(field)) overruled.set(keyOf(entry), entry);
    onSaved();
  } else refusals.set(keyOf(entry), { ...failure, time });
  return true;
}

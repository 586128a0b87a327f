// Keys and taps, and the slips that must not become answers: a double press, and a note typed outside its box.

import { redraw } from "./dom.js";
import { choicesOf } from "./guide.js";
import { ballotOf, NOTE, record } from "./outbox.js";

export const NOTE_LENGTH = 2000;

const DOUBLE_MILLISECONDS = 350; // Nobody reads a new work in this time.
const DOUBLE_PIXELS = 30;
const TYPING_MILLISECONDS = 700; // The longest pause between two letters of a word.
const NAMED_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Enter", "Delete", "Backspace"];
// These tell a word from a series of answers while each of its letters is a key.
const BEFORE_A_LETTER_T = /^(un|no|in|ou|[aé]|[abc]\p{L}+)$|\S\s/iu; // As in "untitled", "outil", "at" and "but".
const NO_WORD = /^(\p{L})\1|^[yn]{2}|.{8}/iu;

let lastKeyAt = -Infinity;
let lastTap = { timeStamp: -Infinity };
let meant; // The work that was shown when the present burst of keys began.
let typed = null; // The present series of characters: its `text`, its `run` and work, and how to `undo` it.

/** Acts on a key, or has the screen do so. Returns whether the key was used. */
export function pressKey(screen, event) {
  const { run } = screen;
  const key = nameOf(event);
  const isCharacter = event.key.length === 1;
  if (!isCharacter && !NAMED_KEYS.includes(key)) return false;

  const pause = event.timeStamp - lastKeyAt;
  lastKeyAt = key === "ArrowLeft" ? -Infinity : event.timeStamp; // Going back shows a work that she knows.
  if (pause > DOUBLE_MILLISECONDS) meant = run?.offered;
  if (!isCharacter || pause > TYPING_MILLISECONDS || typed?.run !== run) typed = null;
  if (typed && NO_WORD.test(typed.text + event.key) && !isLetterOfAWord(key, pause)) typed = null;
  if (isCharacter && run?.offered && !run.offered.practice) typed ??= { text: "", run, offered: run.offered, undo: run.checkpoint() };
  if (typed) {
    const isNote = isLetterOfAWord(key, pause);
    typed.text += event.key;
    if (isNote) return moveToNote();
  }

  if (!run?.offered || [" ", "Enter", "ArrowLeft", "ArrowRight"].includes(key)) return screen.onKey(key);
  if (run.offered === meant && !run.isPaused) return actOnWork(run, key) || screen.onKey(key);
  run.message ??= "tooSoon";
  return true;
}

/** A click handler that ignores a double tap's second half, which may land on something new. A `run` says so. */
export function onSingleTap(act, run) {
  return (click) => {
    const distance = Math.hypot(click.clientX - lastTap.clientX, click.clientY - lastTap.clientY);
    const isSecond = click.timeStamp - lastTap.timeStamp <= DOUBLE_MILLISECONDS && distance <= DOUBLE_PIXELS;
    if (!isSecond && click.detail < 2) act();
    else if (run) run.message ??= "tooSoon";
    redraw();
  };
}

/** The key's name, with a letter in upper case. On AZERTY the row of digits gives other signs. */
function nameOf({ key, code, shiftKey }) {
  return (!shiftKey && code.match(/^Digit(\d)$/)?.[1]) || (key.length === 1 ? key.toUpperCase() : key);
}

function actOnWork(run, key) {
  const { questions, practice } = run.offered; // Practice has no note.
  const question = questions[run.active];
  const choice = question && choicesOf(question).find(({ keys }) => keys.includes(key));
  if (choice) run.answer(question, choice.value);
  else if (key === "T" && !practice) focusNote();
  else if (!question) return false;
  else if (key === "ArrowDown") run.active = Math.min(run.active + 1, questions.length - 1);
  else if (key === "ArrowUp") run.active = Math.max(run.active - 1, 0);
  else if (["Delete", "Backspace"].includes(key)) run.answer(question, null);
  else return false;
  return true;
}

/** Whether the key shows that a word is being typed: it is a letter that does nothing here, or a T inside one. */
function isLetterOfAWord(key, pause) {
  const { text, run, offered } = typed;
  if (!offered.questions.length) return false;
  if (key === "T") return run.offered !== offered || (pause <= DOUBLE_MILLISECONDS && BEFORE_A_LETTER_T.test(text));
  const used = offered.questions.flatMap(choicesOf).flatMap(({ keys }) => keys);
  return /^\p{L}/u.test(key) && !["S", "Y", "N", ...used].includes(key);
}

/** Undoes what the letters did, and writes them into the note, where the next ones then go. */
function moveToNote() {
  const { text, run, offered, undo } = typed;
  typed = null;
  undo();
  record(offered, NOTE, `${ballotOf(offered).note} ${text}`.trim().slice(0, NOTE_LENGTH).toWellFormed());
  run.message = "typedIntoNote";
  redraw();
  focusNote();
  return true;
}

function focusNote() {
  const box = document.getElementById(NOTE);
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

// Any tap can be the first half, such as the one that opens a task. This hears of it after its own handler.
addEventListener("click", (click) => {
  if (click.detail) lastTap = click;
});

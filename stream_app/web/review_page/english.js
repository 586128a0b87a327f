// The page's own words in English. The questions, and the meanings of their labels, come from the server.

import { count, counted } from "./format.js";

export function cause(message) {
  return message;
}

export const TEXTS = {
  product: "MétaCan review",
  loading: "Loading…",

  saved: "All saved",
  saving: "Saving…",
  waiting: (answers) => `${counted(answers, "answer")} not saved yet`,
  serverDown: "The server cannot be used just now. The page keeps trying.",
  storedInBrowser: "Your answers wait in this browser. You can close it, unless this is a private window.",
  storedOnlyInTab: "This browser cannot store your answers, so keep this tab open until they are saved.",
  refused: (answer, title) => `“${answer}” for “${title}” was not saved.`,
  noteRefused: (title) => `This note for “${title}” was not saved.`,
  superseded: "A later one of yours, from another tab or device, stands instead.",
  resend: "Send it again",
  discard: "Discard it",
  outdated: (answers) => `A reviewer’s answer had changed. The reviewers now say: ${answers || "nothing"}.`,
  overruled: (title) =>
    `Your correction for “${title}” is saved, but an adjudicator has ruled on that question, and the ruling ` +
    "stands. If the reviewers now agree against it, it goes back to the adjudicator.",
  guideChanged: "The guide has changed. The questions now have its new wording.",
  dismiss: "Close",

  noLink: "Open your personal link",
  noLinkHelp: "This page needs the link that the review’s lead sent you. If you have none, ask for one.",
  viewersLink: "This is a viewer’s link",
  viewersLinkHelp: "It opens only the dashboard. To review, ask the review’s lead for a reviewer’s link.",
  badLink: "This link does not work",
  badLinkHelp: "Check that you copied all of it. If you did, it was revoked: ask the review’s lead for a new one.",
  cannotOpen: "The server cannot be used just now",
  cannotOpenHelp: "The page keeps trying. If this lasts, tell the review’s lead.",
  waitForLink: (answers) =>
    `${counted(answers, "answer")} will be saved when you open a new link of yours in this browser.`,

  toDo: "What there is to do",
  signedInAs: "You are reviewing as ",
  blind: "You see no machine label, and you answer without seeing anyone else’s answers.",
  noTasks: "There is nothing to review yet. It will appear here when the lead opens it.",
  sample: "Sample",
  queue: "Queue",
  conflicts: "Conflicts",
  conflictsAbout:
    "Works on which the reviewers differ, for you to rule on. Those with an answer of yours may be left to the lead.",
  taskAbout: (kind, works, questions, finished) =>
    `${kind} of ${counted(works, "work")}, with ${counted(questions, "question")}. ` +
    `Finished by the team: ${count(finished)}.`,
  unready: "It cannot be opened just now.",
  progress: (yours, left) => `${count(yours)} done, ${count(left)} to go`,
  yourProgress: "Your progress",
  signOut: "Sign out of this browser",
  signOutAnyway: (answers) =>
    `You have ${counted(answers, "answer")} not saved yet. If you sign out, nothing more is saved until you open ` +
    "your link in this browser again. Sign out anyway?",
  allTasks: "All tasks",

  noTitle: "No title",
  noAbstract: "There is no abstract here.",
  others: (authors) => `and ${count(authors)} others`,
  synthetic: "A synthetic record",
  syntheticAnswers: "synthetic",
  guideHelp: "What the guide says",
  labelsHelp: "What the guide says about these answers, in full",
  ours: "* This is our reading: MétaCan’s rubric gives only the name.",
  true: "Yes",
  false: "No",
  unsure: "Unsure",
  yesKey: "Y",
  unsureKey: "U",
  clear: "Take back",
  note: "Note",
  theirNotes: "The reviewers’ notes",
  noNotes: "The reviewers left no note",
  theirsChanged: "A reviewer has just changed an answer. Look again before you rule.",
  settled: "This work no longer needs your ruling. The reviewers now agree, or another adjudicator has taken it.",
  challenged: (ruling) => `The ruling is “${ruling}”, and the reviewers have since agreed against it. Confirm or change it.`,
  tooSoon: "A key or a tap came too soon, and did nothing.",
  typedIntoNote: "What you typed went into the note, and answered nothing. Esc leaves the note.",
  back: "Back",
  next: "Next",
  skip: "Skip",
  skipped: "skipped",
  last: (answers) => `Last: ${answers} ·`,
  earlierWork: "You saw this work before. A change is saved at once.",
  deleteKey: "Del",
  escapeKey: "Esc",
  keyQuestion: "question",
  keyClear: "take back",
  keyLeaveNote: "leave the note",

  practiceAbout: (works, questions) =>
    `Practice on ${counted(works, "work")}, with ${counted(questions, "question")}. After each answer you see ` +
    "the one that the team settled on. Yours go only into your score.",
  practiceHint: "This is practice. Your first answer is the one that is scored.",
  score: (right, answers) => `Score: ${count(right)} of ${count(answers)}`,
  checking: "Checking…",
  checkedLater: "The settled answer will appear once yours is saved. You can go on, and come back to it.",
  matches: "Your answer matches.",
  differs: "Your answer differs.",
  notSettled: "Your answer is saved, but there is no longer a settled one to show.",
  yourAnswer: "Your answer",
  settledAnswer: "The settled answer",
  continue: "Continue",

  done: "Nothing is left for you here",
  doneHelp: "Thank you.",
  othersHaveThem: "Others have the remaining works open. If they leave any, it will appear here.",
  unskip: (works) => `See the ${counted(works, "work")} that you skipped`,
  closed: "This task is not open",
  closedHelp: "The lead may have closed it. The answers that you gave are kept.",
  notAdjudicator: "This is for adjudicators",
  notAdjudicatorHelp: "If you should rule on conflicts, ask the review’s lead for an adjudicator’s link.",
  noMoreLoaded: "No more works are loaded",
  noMoreLoadedHelp: "The next one will appear as soon as the server gives it.",

  yourAnswers: "Your answers",
  answered: (works) => `${counted(works, "work")}, the latest first. Open one to correct it.`,
  noAnswers: "You have not answered about any work yet.",
  ruling: "Ruling",
  more: "Show more",
};

// A run is one reviewer's pass through one task: the works already seen, the current one, and the next ones.

import { redraw } from "./dom.js";
import { ballotOf, isOpen, record, restore, savedBallot, waiting } from "./outbox.js";
import { cache, cached, call, callForWorks } from "./session.js";

const MOST_IDS = 100; // In one list of a request.
const PAGE = 20;
const NOTICING_MILLISECONDS = 700; // Someone who answers sooner after a change has not seen it.

/** The answering of the work that is `offered`. On its own, it corrects a work from the list of answers. */
export class Answering {
  active = 0; // The index of the question that the keys answer.
  message = null; // The name of a text about what has just happened.
  isPaused = false; // Whether the screen is changing, so that an answer could be meant for something else.
  #undoSteps = [];

  /** After a new answer the keys go to the next open question, and after a correction to the next one. */
  answer(question, value) {
    const { offered } = this;
    const before = ballotOf(offered).answers[question] ?? null;
    const wasOpen = isOpen(offered, question);
    record(offered, question, value);
    this.#undoSteps.push(() => restore(offered, question, before));
    this.message = null;

    const at = offered.questions.indexOf(question);
    const open = openIndexes(offered);
    const next = Math.min(at + 1, offered.questions.length - 1);
    if (value === null) this.active = at;
    else if (wasOpen) this.active = open.find((index) => index > at) ?? open[0] ?? next;
    else this.active = next > at ? next : (open[0] ?? at);
  }

  /** Returns a function that undoes all that is done from now on. */
  checkpoint() {
    const { active } = this;
    const steps = [];
    this.#undoSteps = steps;
    return () => {
      for (const undo of steps.splice(0).reverse()) undo();
      this.active = active;
    };
  }
}

export class Run extends Answering {
  seen = []; // The works that were answered or skipped, the oldest first.
  upcoming = []; // The works that are reserved for this reviewer. The first is the current one.
  back = 0; // How many steps back in `seen` the shown work is.
  lastReply = null; // Without its works: the `progress`, and how many works were `skipped`.
  failure = null;
  isLoading = true; // Whether the next works may be on their way.
  #skip = [];
  #unskip = false;
  #isAsking = false;
  #mustAskAgain = false;
  #hasLeft = false;
  #leftover; // From the last visit. It is used only if the server is down, so that no shown work is replaced.

  constructor(task) {
    super();
    this.task = task;
    const last = cached(`run/${task}`);
    this.#leftover = last && { upcoming: last.hand, lastReply: last.dealt };
  }

  /** The work that is shown, if there is one. */
  get offered() {
    return this.back ? this.seen.at(-this.back) : this.upcoming[0];
  }

  get canGoBack() {
    const { yours, practice } = this.lastReply?.progress ?? {};
    return this.back < this.seen.length || (!practice && yours > this.#savedCount());
  }

  get isComplete() {
    return this.offered !== undefined && !openIndexes(this.offered).length;
  }

  /** Whether this is practice and the active question is answered, so that she is reading how she did. */
  get showsFeedback() {
    return Boolean(this.offered?.practice) && !isOpen(this.offered, this.offered.questions[this.active]);
  }

  /** Answering a new work's last question goes on to the next work. A correction stays, and so does practice. */
  answer(question, value) {
    if (this.offered.practice) return this.#practise(question, value);
    const wasComplete = this.isComplete;
    super.answer(question, value);
    if (this.isComplete && !wasComplete && !this.back) this.forward();
  }

  checkpoint() {
    const undoAnswers = super.checkpoint();
    const { back } = this;
    const seen = this.seen.length;
    return () => {
      const left = this.seen.splice(seen);
      this.#skip = this.#skip.filter((id) => !idsOf(left).includes(id));
      this.upcoming = [...left, ...this.upcoming.filter(({ work }) => !idsOf(left).includes(work.id))];
      this.back = back;
      undoAnswers();
      this.cacheWorks();
      if (left.length) this.refresh(); // To reserve them again.
    };
  }

  /** A new work that still has an open question is skipped, and left to others. */
  forward() {
    if (this.back) this.back -= 1;
    else if (this.offered) {
      if (!this.isComplete) this.#skip.push(this.offered.work.id);
      const left = this.upcoming.shift();
      if (left.questions.length) this.seen.push(left);
      this.isLoading = true;
      this.refresh();
    }
    this.#showWork();
  }

  /** Leaves the feedback for the work's next open question, or else for the next work. */
  goOn() {
    const open = openIndexes(this.offered);
    if (open.length) this.active = open.find((index) => index > this.active) ?? open[0];
    else this.forward();
  }

  async backward() {
    if (this.isPaused || !this.canGoBack) return;
    this.message = null;
    if (this.back === this.seen.length) {
      this.isPaused = true;
      await this.#loadEarlier();
      this.isPaused = false;
    }
    this.back = Math.min(this.back + 1, this.seen.length);
    this.#showWork(this.message); // It may tell of a key that came while the work was loading.
    redraw();
  }

  unskip() {
    this.#unskip = true;
    this.isLoading = true;
    this.refresh();
  }

  /** Asks for the next works. That also renews the reservation of the upcoming ones. */
  async refresh() {
    this.#hasLeft = false;
    this.#mustAskAgain = true;
    if (this.#isAsking) return;
    this.#isAsking = true;
    while (this.#mustAskAgain) {
      this.#mustAskAgain = false;
      await this.#ask();
    }
    this.#isAsking = false;
    this.isLoading = false;
    if (this.#hasLeft) this.leave(); // The request that was under way may have reserved works again.
    redraw();
  }

  /** Frees the upcoming works for other reviewers, until the next `refresh`. */
  leave() {
    this.#hasLeft = true;
    this.#mustAskAgain = false;
    const asked = { task: this.task, passed: unsavedIds([]), skip: this.#skip.slice(0, MOST_IDS), leave: true };
    call("review/next", asked, [403, 404]);
  }

  /** Caches enough to go on after a reload while the server is down. */
  cacheWorks() {
    const saved = (works) => works.map((each) => ({ ...each, yours: savedBallot(each) }));
    if (!this.#leftover) cache(`run/${this.task}`, { hand: saved(this.upcoming), dealt: this.lastReply });
  }

  #practise(question, value) {
    if (value === null || !isOpen(this.offered, question)) return;
    record(this.offered, question, value);
    this.active = this.offered.questions.indexOf(question);
    this.message = null;
  }

  async #ask() {
    const skip = this.#skip.slice(0, MOST_IDS);
    const unskip = this.#unskip;
    const shown = idsOf((this.#leftover ?? this).upcoming);
    const asked = { task: this.task, shown, passed: unsavedIds(shown), skip, unskip };
    const result = await callForWorks("review/next", asked, this.task === "conflicts" ? [403, 404] : [404]);
    const [before] = this.upcoming;
    this.failure = result.body ? null : result;
    if (result.body) {
      this.#skip = this.#skip.filter((id) => !skip.includes(id));
      this.#applyReply(result.body, shown);
      this.#unskip &&= !unskip;
    } else if (result.isTransient) Object.assign(this, this.#leftover);
    else this.upcoming = [];
    this.#leftover = null;
    if (!this.back && this.upcoming[0] !== before) this.#showWork();
    this.cacheWorks();
    redraw();
  }

  /** The current work stays even if it is no longer offered, so that no key lands on a work that she has not seen. */
  #applyReply({ works, ...lastReply }, shown) {
    const kept = this.upcoming.slice(0, 1);
    for (const each of kept.filter(({ work }) => shown.includes(work.id))) {
      this.#update(each, works.find(({ work }) => work.id === each.work.id));
    }
    // The reply may be older than her last answers and skips.
    const isNew = (each) => ![...idsOf(kept), ...this.#skip].includes(each.work.id) && openIndexes(each).length;
    this.upcoming = [...kept, ...works.filter(isNew)];
    this.lastReply = lastReply;
  }

  /** The current work gains her answers from other devices and, if it is a conflict, the reviewers' corrections. */
  #update(current, fresh) {
    if (fresh) current.yours = fresh.yours;
    if (!current.final) return;
    const { questions = [], theirs = [], challenged } = fresh ?? {};
    const disputed = () => JSON.stringify([current.questions, current.theirs.map(({ answers }) => answers)]);
    const before = disputed();
    Object.assign(current, { questions, theirs, challenged });
    if (this.back || disputed() === before) return;
    this.#showWork(fresh && "theirsChanged");
    this.isPaused = true;
    setTimeout(() => {
      this.isPaused = false;
      redraw();
    }, NOTICING_MILLISECONDS);
  }

  async #loadEarlier() {
    const isNew = ({ work }) => !idsOf([...this.seen, ...this.upcoming]).includes(work.id);
    for (let offset = this.#savedCount(); ; offset += PAGE) {
      const { body } = await callForWorks(`review/answers?${new URLSearchParams({ task: this.task, offset })}`);
      const unseen = body?.works.filter(isNew) ?? [];
      this.seen.unshift(...unseen.reverse());
      if (unseen.length || !(offset + PAGE < body?.total)) return;
    }
  }

  /** How many of the seen works the server lists among the reviewer's answers. */
  #savedCount() {
    return new Set(idsOf(this.seen.filter((each) => Object.keys(savedBallot(each).answers).length))).size;
  }

  #showWork(message = null) {
    this.active = (this.offered && openIndexes(this.offered)[0]) ?? 0;
    this.message = message;
    this.cacheWorks();
  }
}

function idsOf(works) {
  return works.map((each) => each.work.id);
}

function openIndexes(offered) {
  return offered.questions.flatMap((question, index) => (isOpen(offered, question) ? index : []));
}

/** The works whose answers are still on their way, but for the `shown` ones. */
function unsavedIds(shown) {
  return [...new Set(waiting().map(({ id }) => id))].filter((id) => !shown.includes(id)).slice(-MOST_IDS);
}

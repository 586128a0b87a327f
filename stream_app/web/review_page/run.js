// A run is one reviewer's pass through one task: the works already seen, the current one, and the next ones.

import { redraw } from "./dom.js";
import { ballotOf, record, savedBallot } from "./outbox.js";
import { cache, cached, call } from "./session.js";

const RECENT = 20; // Works whose answers may still be on their way.
const PAGE = 20;

export class Run {
  seen = []; // The works that were answered or skipped, the oldest first.
  upcoming = []; // The works that are reserved for this reviewer. The first is the current one.
  back = 0; // How many steps back in `seen` the shown work is.
  active = 0; // The index of the question that the keys answer.
  lastReply = null; // Without its works: the `progress`, and how many works were `skipped`.
  failure = null;
  isLoading = true; // Whether the next works may be on their way.
  #skip = [];
  #unskip = false;
  #isAsking = false;
  #mustAskAgain = false;
  #leftover; // From the last visit. It is used only if the server is down, so that no shown work is replaced.

  constructor(task) {
    this.task = task;
    const last = cached(`run/${task}`);
    this.#leftover = last && { upcoming: last.hand, lastReply: last.dealt };
  }

  /** The work that is shown, if there is one. */
  get offered() {
    return this.back ? this.seen.at(-this.back) : this.upcoming[0];
  }

  get canGoBack() {
    return this.back < this.seen.length || this.lastReply?.progress.yours > this.#savedCount();
  }

  get isComplete() {
    return this.offered !== undefined && this.#firstOpen() < 0;
  }

  /** Answering a new work's last question goes on to the next work. A correction stays where it is. */
  answer(question, value) {
    const { offered, isComplete: wasComplete } = this;
    record(offered, question, value);
    const at = offered.questions.indexOf(question);
    if (this.isComplete && !wasComplete && !this.back) this.forward();
    else if (value === null) this.active = at;
    else this.active = [this.#firstOpen(at), this.#firstOpen(), at].find((index) => index >= 0);
  }

  /** A new work that still has an open question is skipped, and left to others. */
  forward() {
    if (this.back) this.back -= 1;
    else if (this.offered) {
      if (!this.isComplete) this.#skip.push(this.offered.work.id);
      this.seen.push(this.upcoming.shift());
      this.isLoading = true;
      this.refresh();
    }
    this.#showWork();
  }

  async backward() {
    const { offered, active } = this;
    if (this.back === this.seen.length) await this.#loadEarlier();
    if (this.offered !== offered || this.active !== active) return; // The reviewer went on meanwhile.
    this.back = Math.min(this.back + 1, this.seen.length);
    this.#showWork();
    redraw();
  }

  unskip() {
    this.#unskip = true;
    this.isLoading = true;
    this.refresh();
  }

  /** Asks for the next works. That also renews the reservation of the upcoming ones. */
  async refresh() {
    this.#mustAskAgain = true;
    if (this.#isAsking) return;
    this.#isAsking = true;
    while (this.#mustAskAgain) {
      this.#mustAskAgain = false;
      await this.#ask();
    }
    this.#isAsking = false;
    this.isLoading = false;
    redraw();
  }

  /** Caches enough to go on after a reload while the server is down. */
  cacheWorks() {
    const saved = (works) => works.map((each) => ({ ...each, yours: savedBallot(each) }));
    if (!this.#leftover) cache(`run/${this.task}`, { hand: saved(this.upcoming), dealt: this.lastReply });
  }

  async #ask() {
    const skip = this.#skip.slice(0, RECENT);
    const unskip = this.#unskip;
    const shown = idsOf((this.#leftover ?? this).upcoming);
    const asked = { task: this.task, shown, passed: this.#passed(), skip, unskip };
    const result = await call("review/next", asked, this.task === "conflicts" ? [403] : [404]);
    const [before] = this.upcoming;
    this.failure = result.body ? null : result;
    if (result.body) {
      this.#applyReply(result.body);
      this.#skip.splice(0, skip.length);
      this.#unskip &&= !unskip;
    } else if (result.isTransient) Object.assign(this, this.#leftover);
    else this.upcoming = [];
    this.#leftover = null;
    if (!this.back && this.upcoming[0] !== before) this.#showWork();
    this.cacheWorks();
    redraw();
  }

  /** Applies a reply. The current work stays even if it is no longer offered, and gains answers from other devices. */
  #applyReply({ works, ...lastReply }) {
    const kept = this.upcoming.slice(0, 1);
    for (const each of kept) each.yours = works.find(({ work }) => work.id === each.work.id)?.yours ?? each.yours;
    const known = [...this.#passed(), ...idsOf(kept)];
    this.upcoming = [...kept, ...works.filter(({ work }) => !known.includes(work.id))];
    this.lastReply = lastReply;
  }

  /** The ids of the works that are answered or skipped, though the server may not know it yet. */
  #passed() {
    const isDone = (each) => !hasOpenQuestion(each) || this.#skip.includes(each.work.id);
    return idsOf(this.seen.slice(-RECENT).filter(isDone));
  }

  async #loadEarlier() {
    const isNew = ({ work }) => !idsOf([...this.seen, ...this.upcoming]).includes(work.id);
    for (let offset = this.#savedCount(); ; offset += PAGE) {
      const { body } = await call(`review/answers?${new URLSearchParams({ task: this.task, offset })}`);
      const unseen = body?.works.filter(isNew) ?? [];
      this.seen.unshift(...unseen.reverse());
      if (unseen.length || !(offset + PAGE < body?.total)) return;
    }
  }

  /** How many of the seen works the server lists among the reviewer's answers. */
  #savedCount() {
    return new Set(idsOf(this.seen.filter((each) => Object.keys(savedBallot(each).answers).length))).size;
  }

  #showWork() {
    this.active = this.offered ? Math.max(this.#firstOpen(), 0) : 0;
    this.cacheWorks();
  }

  #firstOpen(after = -1) {
    const { answers } = ballotOf(this.offered);
    return this.offered.questions.findIndex((question, index) => index > after && !(question in answers));
  }
}

/** A run of one work that was answered earlier, opened from the list of answers. */
export class Correction {
  active = 0;

  constructor(offered) {
    this.offered = offered;
  }

  answer(question, value) {
    record(this.offered, question, value);
    this.active = this.offered.questions.indexOf(question);
  }
}

function idsOf(works) {
  return works.map((each) => each.work.id);
}

function hasOpenQuestion(offered) {
  const { answers } = ballotOf(offered);
  return offered.questions.some((question) => !(question in answers));
}

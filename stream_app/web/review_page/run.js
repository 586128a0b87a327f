// One reviewer's way through one task: the works behind her, the one in front of her, and the next ones.

import { redraw } from "./dom.js";
import { ballotOf, savedBallot, say } from "./outbox.js";
import { cache, cached, call } from "./session.js";

const RECENT = 20; // Works whose answers may still be on their way.
const PAGE = 20;

export class Run {
  trail = []; // What she has passed, the oldest first.
  hand = []; // What she has yet to pass. The first is the one in front of her.
  back = 0; // How many steps she has gone back along the trail.
  active = 0; // The question that the keys answer.
  dealt = null; // The last reply: her progress, and how many works she skipped.
  failure = null;
  isLoading = true; // Whether her next works may be on their way.
  #skip = [];
  #unskip = false;
  #isAsking = false;
  #isDue = false;
  #leftover; // From her last visit. It is shown only if the server is away, so no work changes under her eyes.

  constructor(task) {
    this.task = task;
    this.#leftover = cached(`run/${task}`);
  }

  /** The work that is shown, if there is one. */
  get offered() {
    return this.back ? this.trail.at(-this.back) : this.hand[0];
  }

  get canGoBack() {
    return this.back < this.trail.length || this.dealt?.progress.yours > this.#listed();
  }

  get isComplete() {
    return this.offered !== undefined && this.#firstOpen() < 0;
  }

  /** Answering a new work's last question goes on to the next work. A correction stays where it is. */
  answer(question, value) {
    const { offered, isComplete: wasComplete } = this;
    say(offered, question, value);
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
      this.trail.push(this.hand.shift());
      this.isLoading = true;
      this.refresh();
    }
    this.#arrive();
  }

  async backward() {
    const { offered, active } = this;
    if (this.back === this.trail.length) await this.#loadEarlier();
    if (this.offered !== offered || this.active !== active) return; // She has gone on answering.
    this.back = Math.min(this.back + 1, this.trail.length);
    this.#arrive();
    redraw();
  }

  unskip() {
    this.#unskip = this.isLoading = true;
    this.refresh();
  }

  /** Asks for the next works. That also tells the server that she still has those in her hand. */
  async refresh() {
    this.#isDue = true;
    if (this.#isAsking) return;
    this.#isAsking = true;
    while (this.#isDue) {
      this.#isDue = false;
      await this.#ask();
    }
    this.#isAsking = this.isLoading = false;
    redraw();
  }

  /** Keeps enough to go on after a reload with the server away. */
  keep() {
    const saved = (works) => works.map((each) => ({ ...each, yours: savedBallot(each) }));
    if (!this.#leftover) cache(`run/${this.task}`, { hand: saved(this.hand), dealt: this.dealt });
  }

  async #ask() {
    const [skip, unskip] = [this.#skip.slice(0, RECENT), this.#unskip];
    const shown = idsOf((this.#leftover ?? this).hand);
    const asked = { task: this.task, shown, passed: this.#passed(), skip, unskip };
    const result = await call("review/next", asked, this.task === "conflicts" ? [403] : [404]);
    const [before] = this.hand;
    this.failure = result.body ? null : result;
    if (result.body) {
      this.#take(result.body);
      this.#skip.splice(0, skip.length);
      this.#unskip &&= !unskip;
    } else if (result.isPassing) Object.assign(this, this.#leftover);
    else this.hand = [];
    this.#leftover = null;
    if (!this.back && this.hand[0] !== before) this.#arrive();
    this.keep();
    redraw();
  }

  /** The work in front of her stays, even if it no longer needs her. It gains what she said on another device. */
  #take({ works, ...dealt }) {
    const kept = this.hand.slice(0, 1);
    for (const each of kept) each.yours = works.find(({ work }) => work.id === each.work.id)?.yours ?? each.yours;
    const known = [...this.#passed(), ...idsOf(kept)];
    this.hand = [...kept, ...works.filter(({ work }) => !known.includes(work.id))];
    this.dealt = dealt;
  }

  /** The works that she is done with, though the server may not know it yet. */
  #passed() {
    const isDone = (each) => !hasOpenQuestion(each) || this.#skip.includes(each.work.id);
    return idsOf(this.trail.slice(-RECENT).filter(isDone));
  }

  async #loadEarlier() {
    const isNew = ({ work }) => !idsOf([...this.trail, ...this.hand]).includes(work.id);
    for (let offset = this.#listed(); ; offset += PAGE) {
      const { body } = await call(`review/answers?${new URLSearchParams({ task: this.task, offset })}`);
      const unseen = body?.works.filter(isNew) ?? [];
      this.trail.unshift(...unseen.reverse());
      if (unseen.length || !(offset + PAGE < body?.total)) return;
    }
  }

  /** How many works of the trail the server lists among her answers. */
  #listed() {
    return new Set(idsOf(this.trail.filter((each) => Object.keys(savedBallot(each).answers).length))).size;
  }

  #arrive() {
    this.active = this.offered ? Math.max(this.#firstOpen(), 0) : 0;
    this.keep();
  }

  #firstOpen(after = -1) {
    const { answers } = ballotOf(this.offered);
    return this.offered.questions.findIndex((question, index) => index > after && !(question in answers));
  }
}

/** A run of one work that she answered earlier, opened from the list of her answers. */
export class Correction {
  active = 0;

  constructor(offered) {
    this.offered = offered;
  }

  answer(question, value) {
    say(this.offered, question, value);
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

// One reviewer's way through one task: the works behind her, the one in front of her, and the next ones.

import { redraw } from "./dom.js";
import { ballotOf, savedBallot, say } from "./outbox.js";
import { cache, cached, call, isPassing } from "./session.js";

const RECENT = 20; // Works whose answers may still be on their way.
const PAGE = 20;

export class Run {
  trail = []; // What she has passed, the oldest first.
  hand = []; // What she has yet to pass. The first is the one in front of her.
  back = 0; // How many steps she has gone back along the trail.
  active = 0; // The question that the keys answer.
  dealt = null; // The last reply: her progress, and how many works she skipped.
  failure = null;
  #skip = [];
  #unskip = false;
  #isAsking = false;
  #isDue = false;
  #hasAsked = false;

  constructor(task) {
    this.task = task;
    Object.assign(this, cached(`run/${task}`));
    this.#arrive();
  }

  /** The work that is shown, if there is one. */
  get offered() {
    return this.back ? this.trail.at(-this.back) : this.hand[0];
  }

  get isLoading() {
    return this.#isAsking && !this.hand.length;
  }

  get canGoBack() {
    return this.back < this.trail.length || this.dealt?.progress.yours > this.trail.length;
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
      this.refresh();
    }
    this.#arrive();
  }

  async backward() {
    if (this.back === this.trail.length) await this.#loadEarlier();
    this.back = Math.min(this.back + 1, this.trail.length);
    this.#arrive();
    redraw();
  }

  unskip() {
    this.#unskip = true;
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
    this.#isAsking = false;
    redraw();
  }

  /** Keeps enough to go on after a reload with the server away. */
  keep() {
    const saved = (works) => works.map((each) => ({ ...each, yours: savedBallot(each) }));
    cache(`run/${this.task}`, { hand: saved(this.hand), dealt: this.dealt });
  }

  async #ask() {
    const [skip, unskip] = [this.#skip.slice(0, RECENT), this.#unskip];
    if (unskip) this.trail = this.trail.filter((each) => !hasOpenQuestion(each));
    const recent = () => idsOf(this.trail.slice(-RECENT));
    const asked = { task: this.task, shown: idsOf(this.hand), passed: recent(), skip, unskip };
    const result = await call("review/next", asked);
    this.failure = result.body ? null : result;
    if (!result.body) {
      if (!isPassing(result)) this.hand = [];
      return;
    }

    this.#skip.splice(0, skip.length);
    this.#unskip &&= !unskip;
    const { works, ...dealt } = result.body;
    const [before] = this.hand;
    // The work in front of her stays, unless it is only a leftover from an earlier visit.
    const kept = before && this.#hasAsked ? [before] : [];
    const known = [...recent(), ...idsOf(kept)];
    this.hand = [...kept, ...works.filter((each) => !known.includes(each.work.id))];
    [this.dealt, this.#hasAsked] = [dealt, true];
    if (!this.back && this.hand[0] !== before) this.#arrive();
    this.keep();
  }

  async #loadEarlier() {
    const known = new Set(idsOf([...this.trail, ...this.hand]));
    for (let offset = Math.max(this.trail.length - this.#passedOver(), 0); ; offset += PAGE) {
      const { body } = await call(`review/answers?${new URLSearchParams({ task: this.task, offset })}`);
      const unseen = body?.works.filter((each) => !known.has(each.work.id) && !this.#has(each)) ?? [];
      this.trail.unshift(...unseen.reverse());
      if (unseen.length || !(offset + PAGE < body?.total)) return;
    }
  }

  #has(offered) {
    return idsOf(this.trail).includes(offered.work.id);
  }

  /** How many works of the trail the server may not list among her answers. */
  #passedOver() {
    return this.trail.filter((each) => !Object.keys(savedBallot(each).answers).length).length;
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

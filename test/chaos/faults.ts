import { setTimeout as sleep } from 'node:timers/promises';
import { deckOf, type Card, type Throw } from './deck.js';
import { Dice } from './dice.js';
import type { Ledger } from './ledger.js';
import type { Site } from './site.js';
import { Victims } from './victims.js';
import type { Watch } from './watch.js';

const MOST_IN_A_BURST = 12;
const STALL_MS = 240_000;

/** Deals faults in bursts, from shuffled decks. After each burst some run must get a step further. */
export class Faults {
  readonly count: number;
  private readonly deck: Card[];
  private readonly dice: Dice;
  private readonly victims: Victims;
  /** A card waits here until it has a target, and holds up no other. */
  private readonly hand: (Throw & { card: Card })[] = [];

  /** Without a `count`, it plays each card of one deck. */
  constructor(
    site: Site,
    private readonly watch: Watch,
    private readonly ledger: Ledger,
    private readonly seed: string,
    count?: number,
  ) {
    this.victims = new Victims(watch);
    this.dice = new Dice(`${seed} cards`);
    this.deck = deckOf(site, this.victims, (error) => ledger.violations.add(`A fault did not end: ${String(error)}`));
    this.count = count ?? this.deck.length;
    this.deal();
  }

  private get left() {
    return this.count - this.ledger.faults.length;
  }

  async run(stop: AbortSignal, onFault: (what: string) => void) {
    const dice = new Dice(`${this.seed} bursts`);
    while (this.left > 0 && !stop.aborted) {
      for (let burst = 1 + dice.below(MOST_IN_A_BURST); burst > 0 && this.left > 0; burst--) {
        // So that no run passes in which nothing went the whole way.
        const hasGoneRound = () => Object.values(this.watch.tally).every(Boolean);
        if (this.left === 1) await this.until('each kind of work has gone the whole way', stop, hasGoneRound);
        const pause = dice.between(0, 500);
        await this.until('a fault has a target', stop, () => this.play(onFault));
        await sleep(pause);
      }
      const { steps } = this.watch;
      await this.until('a run gets further', stop, () => {
        if (this.left > 1) this.play(onFault, { onlyJobs: true });
        return this.left === 0 || this.watch.steps > steps;
      });
    }
  }

  /** A card that still waits is not dealt twice, but its dice are thrown again. */
  private deal() {
    for (const card of this.dice.shuffled(this.deck)) {
      const thrown = { card, size: this.dice.between(0, 1), choice: this.dice.between(0, 1) };
      const waiting = this.hand.find((each) => each.card === card);
      if (waiting) Object.assign(waiting, thrown);
      else this.hand.push(thrown);
    }
  }

  private async until(what: string, stop: AbortSignal, isSo: () => boolean) {
    for (const began = Date.now(); !stop.aborted && !isSo(); await sleep(50)) {
      this.victims.follow();
      if (Date.now() - began > STALL_MS) throw new Error(`Waited ${STALL_MS / 1000} s in vain until ${what}`);
    }
  }

  private play(onFault: (what: string) => void, { onlyJobs = false } = {}) {
    for (const [index, { card, ...thrown }] of this.hand.entries()) {
      const hit = (card.isFleeting || !onlyJobs) && card.strike(thrown);
      if (!hit) continue;
      this.hand.splice(index, 1);
      this.ledger.faults.push({ kind: card.kind, time: Date.now(), ...hit });
      onFault(`${card.kind}: ${hit.name} (${thrown.size.toFixed(2)})`);
      return true;
    }
    if (!onlyJobs && this.count > this.deck.length && this.hand.length < this.deck.length / 3) this.deal();
    return false;
  }
}

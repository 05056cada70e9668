import { setTimeout as sleep } from 'node:timers/promises';
import { artifactOfConversion } from '../../domain/support/temporal-names.js';
import { Dice } from './dice.js';
import type { Ledger } from './ledger.js';
import { kill, workOf, type Program } from './processes.js';
import type { Site } from './site.js';
import type { Watch } from './watch.js';

type Target = Program | 'worker' | 'server' | 'temporal' | 'store';

interface Card {
  signal: 'SIGTERM' | 'SIGKILL' | 'SIGSTOP';
  target: Target;
  /** From 0 to 1: how long a daemon stays away, or how far a job gets first. */
  size: number;
  /** From 0 to 1: which of several. */
  choice: number;
}

const DECK: [Card['signal'], Target, count: number][] = [
  ['SIGTERM', 'worker', 2],
  ['SIGKILL', 'worker', 2],
  ['SIGSTOP', 'worker', 2],
  ['SIGKILL', 'server', 1],
  ['SIGKILL', 'temporal', 1],
  ['SIGKILL', 'store', 1],
  ['SIGKILL', 'convert', 3],
  ['SIGKILL', 'fetch', 2],
  ['SIGKILL', 'load', 2],
  ['SIGKILL', 'engine', 4],
];
export const DECK_SIZE = DECK.reduce((sum, [, , count]) => sum + count, 0);

/** Faults that wait for a target at once, so that one without any holds up no other. */
const HAND = 12;
const MOST_IN_A_BURST = 8;
const MOST_DOWN_MS = 2000;
/** Past the 8 s after which Temporal gives a silent worker's activities to another. */
const MOST_FROZEN_MS = 14_000;
const STALL_MS = 240_000;

/** Deals faults in bursts, from shuffled decks. After each burst some run must get a step further. */
export class Faults {
  private readonly cards: Card[] = [];
  /** The work that each job had done when it was last seen. */
  private readonly seen = new Map<number, { program: Program; work: number }>();
  /** That of the last one of each kind to end by itself. */
  private readonly wholeWork = new Map<Program, number>();
  /** On a busy machine a killed process lingers, and must not count twice. */
  private readonly dying = new Set<number>();

  constructor(
    private readonly site: Site,
    private readonly watch: Watch,
    private readonly ledger: Ledger,
    private readonly seed: string,
    count: number,
  ) {
    const dice = new Dice(`${seed} cards`);
    const deck = DECK.flatMap(([signal, target, length]) => Array.from({ length }, () => ({ signal, target })));
    while (this.cards.length < count) {
      const sized = deck.map((card) => ({ ...card, size: dice.between(0, 1), choice: dice.between(0, 1) }));
      this.cards.push(...dice.shuffled(sized).slice(0, count - this.cards.length));
    }
  }

  async run(stop: AbortSignal, onFault: (what: string) => void) {
    const dice = new Dice(`${this.seed} bursts`);
    while (this.cards.length > 0 && !stop.aborted) {
      for (let left = 1 + dice.below(MOST_IN_A_BURST); left > 0 && this.cards.length > 0; left--) {
        // So that no run passes in which nothing went the whole way.
        const hasGoneRound = () => Object.values(this.watch.tally).every(Boolean);
        if (this.cards.length === 1) await this.until('a run has gone the whole way', stop, hasGoneRound);
        const pause = dice.between(0, 500);
        await this.until('a fault has a target', stop, () => this.play(onFault));
        await sleep(pause);
      }
      const { steps } = this.watch;
      if (this.cards.length > 0) await this.until('a run gets further', stop, () => this.watch.steps > steps);
    }
  }

  private async until(what: string, stop: AbortSignal, isSo: () => boolean) {
    for (const began = Date.now(); !stop.aborted && !isSo(); await sleep(50)) {
      this.followJobs();
      if (Date.now() - began > STALL_MS) throw new Error(`Waited ${STALL_MS / 1000} s in vain until ${what}`);
    }
  }

  private play(onFault: (what: string) => void) {
    for (const [index, card] of this.cards.slice(0, HAND).entries()) {
      const hit = this.strike(card);
      if (!hit) continue;
      const { name, ...whose } = hit;
      this.cards.splice(index, 1);
      this.ledger.faults.push({ kind: `${card.signal} ${card.target}`, ...whose });
      onFault(`${card.signal} ${name}`);
      return true;
    }
    return false;
  }

  /** Undefined unless it hit a live process. */
  private strike({ signal, target, size, choice }: Card) {
    const oneOf = <Item>(items: Item[]) => items[Math.floor(choice * items.length)];
    const daemon = oneOf(this.site.daemons.filter(({ name, isReady }) => isReady && name.startsWith(target)));
    if (daemon) {
      const hit = signal === 'SIGSTOP' ? daemon.freeze(size * MOST_FROZEN_MS) : daemon.end(signal, size * MOST_DOWN_MS);
      return hit ? { name: daemon.name } : undefined;
    }

    const victim = oneOf(this.watch.processes.filter(({ program, pid }) => program === target && !this.dying.has(pid)));
    // Otherwise a job would always die while Node starts, before it has done anything.
    if (!victim || workOf(victim) < size * this.ripeAt(victim.program!) || !kill(victim)) return undefined;
    this.seen.delete(victim.pid);
    this.dying.add(victim.pid);
    const { submission, workload = '' } = victim;
    return { name: `${target} ${workload}`, submission, artifact: artifactOfConversion(workload) };
  }

  private ripeAt(program: Program) {
    return program === 'engine' ? 0 : (this.wholeWork.get(program) ?? Infinity);
  }

  private followJobs() {
    const { processes } = this.watch;
    for (const [pid, { program, work }] of this.seen) {
      if (processes.some((each) => each.pid === pid)) continue;
      this.wholeWork.set(program, work);
      this.seen.delete(pid);
    }
    for (const pid of this.dying) if (!processes.some((each) => each.pid === pid)) this.dying.delete(pid);
    for (const each of processes.filter(({ pid }) => !this.dying.has(pid))) {
      const work = each.program && workOf(each);
      if (work) this.seen.set(each.pid, { program: each.program!, work });
    }
  }
}

import { oneOf } from './dice.js';
import { workOf, type Process, type Program } from './processes.js';
import type { Watch } from './watch.js';

/** Of a job's work. Any later, and most jobs would end before they are seen to be ripe. */
const LATEST = 0.85;

/** Chooses among the jobs and engines. A job first does some of its work, or it would always die while Node starts. */
export class Victims {
  /** The work that each job had done when it was last seen. */
  private readonly seen = new Map<number, { program: Program; work: number }>();
  /** That of the last one of each kind to end by itself. */
  private readonly wholeWork = new Map<Program, number>([['engine', 0]]);
  /** On a busy machine a killed process lingers, and must not count twice. */
  private readonly spared = new Set<number>();

  constructor(private readonly watch: Watch) {}

  choose(program: Program, { size, choice }: { size: number; choice: number }) {
    const all = this.watch.processes.filter((each) => each.program === program && !this.spared.has(each.pid));
    const victim = oneOf(all, choice);
    return victim && workOf(victim) >= LATEST * size * (this.wholeWork.get(program) ?? Infinity) ? victim : undefined;
  }

  /** Until it is gone, or what this returns is called. */
  spare({ pid }: Process) {
    this.seen.delete(pid);
    this.spared.add(pid);
    return () => this.spared.delete(pid);
  }

  follow() {
    const { processes } = this.watch;
    const isGone = (pid: number) => !processes.some((each) => each.pid === pid);
    for (const [pid, { program, work }] of this.seen) {
      if (!isGone(pid)) continue;
      this.wholeWork.set(program, work);
      this.seen.delete(pid);
    }
    for (const pid of this.spared) if (isGone(pid)) this.spared.delete(pid);
    for (const each of processes) {
      const work = each.program && each.program !== 'engine' && !this.spared.has(each.pid) && workOf(each);
      if (work) this.seen.set(each.pid, { program: each.program!, work });
    }
  }
}

// A chat template or a schema is a stranger's program, so it never runs on the thread that serves everyone. What is
// usually quick shares one thread. What is large, and what has shown itself slow, each have another.
import type { Tasks } from './tasks.js';
import { Thread, type Call, type Job } from './thread.js';

const QUICK_MS = 100;
const LIMIT_MS = 1000;
const STAYS_SLOW_MS = 60_000;

export class OverLimit extends Error {
  override readonly name = 'OverLimit';
}

export interface Terms {
  /** Whose program it is. Once one of its jobs has been slow, the next are kept apart too. */
  owner?: object;
  /** Its input is large enough to be slow in any program. */
  isLarge?: boolean;
  limitMs?: number;
}

interface Order extends Omit<Job, 'limitMs'>, Terms {
  hasBeenSlow?: boolean;
}
type Placed = Job & { order: Order };

const slowUntil = new WeakMap<object, number>();
const [quick, large, slow] = [0, 1, 2].map(() => new Thread<Placed>(afterStop)) as [
  Thread<Placed>,
  Thread<Placed>,
  Thread<Placed>,
];

/** Throws `OverLimit` if the task takes more than its time, which is a second by default, or too much memory. */
export function sandboxed<Name extends keyof Tasks>(
  task: Name,
  args: Parameters<Tasks[Name]>,
  terms: Terms = {},
): Promise<Awaited<ReturnType<Tasks[Name]>>> {
  const call: Call = { task, args };
  return new Promise((resolve, reject) => place({ ...terms, call, resolve: resolve as Job['resolve'], reject }));
}

function place(order: Order): void {
  const { owner, isLarge, hasBeenSlow, limitMs = LIMIT_MS } = order;
  const isSlow = hasBeenSlow ?? (owner && (slowUntil.get(owner) ?? 0) > performance.now());
  const thread = isSlow ? slow : isLarge ? large : quick;
  thread.add({ ...order, order, limitMs: thread === quick ? QUICK_MS : limitMs });
}

function afterStop({ order, limitMs }: Placed, behind: Placed[]): void {
  if (order.owner) slowUntil.set(order.owner, performance.now() + STAYS_SLOW_MS);
  if (limitMs === QUICK_MS) place({ ...order, hasBeenSlow: true });
  else order.reject(new OverLimit(`it takes over ${limitMs / 1000} s, or too much memory`));
  for (const each of behind) place(each.order);
}

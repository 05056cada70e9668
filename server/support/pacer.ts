/** A line rests this many times as long as it has worked, so it has a quarter of the thread at most. */
const REST = 3;
/** Shorter rests are added up, since no timer is that fine. */
const SHORTEST_REST_MS = 10;

interface Line {
  waiting: { size: number; work: () => void }[];
  size: number;
  /** When it has rested enough, by `performance.now()`. */
  restedAt: number;
}

/** Shares the thread out. Each name's work is done in order, with rests in which everything else goes on. */
export class Pacer {
  private readonly lines = new Map<string, Line>();

  /** `room` bounds the sizes of all that waits under one name. */
  constructor(private readonly room: number) {}

  /** Returns false, and drops the work, if there is no room for it. */
  add(name: string, size: number, work: () => void): boolean {
    const line = this.lines.get(name) ?? { waiting: [], size: 0, restedAt: 0 };
    this.lines.set(name, line);
    if (line.size + size > this.room) return false;
    line.size += size;
    if (line.waiting.push({ size, work }) === 1) this.schedule(line);
    return true;
  }

  private schedule(line: Line): void {
    const rest = line.restedAt - performance.now();
    if (rest < SHORTEST_REST_MS) setImmediate(() => this.advance(line));
    else setTimeout(() => this.advance(line), rest);
  }

  private advance(line: Line): void {
    const { size, work } = line.waiting[0]!;
    const began = performance.now();
    work();
    line.restedAt = Math.max(line.restedAt, began) + (1 + REST) * (performance.now() - began);
    line.size -= size;
    line.waiting.shift();
    if (line.waiting.length > 0) this.schedule(line);
  }
}

import { createLogUpdate } from 'log-update';
import sliceAnsi from 'slice-ansi';
import type { OutputStream } from '../context.js';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;

export interface Frame {
  spinner: string;
  columns: number;
  now: number;
}

/** Lines at the foot of a terminal that are redrawn until `close`. */
export class LiveLines {
  private readonly update: ReturnType<typeof createLogUpdate>;
  private readonly timer = setInterval(() => this.draw(), FRAME_MS).unref();

  constructor(
    private readonly stream: OutputStream,
    private readonly render: (frame: Frame) => string[],
  ) {
    this.update = createLogUpdate(stream);
  }

  draw(): void {
    const now = Date.now();
    // One column is left free, because terminals differ on what a full line does to the cursor.
    const columns = Math.max(2, (this.stream.columns ?? 80) - 1);
    const lines = this.render({ now, columns, spinner: SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length) });
    if (lines.length === 0) this.update.clear();
    else this.update(lines.map((line) => cut(line, columns)).join('\n'));
  }

  /** Writes text that stays, above the lines. */
  keep(text: string): void {
    this.update.clear();
    this.stream.write(`${text}\n`);
    this.draw();
  }

  /** Draws once more, and leaves that on the screen. */
  close(): void {
    clearInterval(this.timer);
    // Also wipes the ^C that the terminal echoes.
    this.update.clear();
    this.draw();
    this.update.done();
  }
}

function cut(line: string, columns: number): string {
  const fits = sliceAnsi(line, 0, columns) === sliceAnsi(line, 0);
  return fits ? line : `${sliceAnsi(line, 0, columns - 1)}…`;
}

import picocolors from 'picocolors';
import type { Host, OutputStream } from '../context.js';
import { jsonText, printable } from './text.js';

export type Colors = ReturnType<typeof picocolors.createColors>;

/** Decides what goes to which stream. With `--json`, stdout gets one document and nothing else. */
export class Terminal {
  /** Where `print` and the stage list write. */
  readonly stream: OutputStream;
  readonly colors: Colors;
  /** Whether lines on `stream` can be redrawn. */
  readonly live: boolean;
  private readonly stderrColors: Colors;
  private hasResult = false;

  constructor(
    private readonly host: Pick<Host, 'stdout' | 'stderr' | 'env'>,
    readonly json: boolean,
  ) {
    const { env, stdout, stderr } = host;
    const capable = (stream: OutputStream): boolean => stream.isTTY === true && env.TERM !== 'dumb';
    const colorsFor = (stream: OutputStream): Colors =>
      picocolors.createColors(!env.NO_COLOR && (env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : capable(stream)));
    this.stream = json ? stderr : stdout;
    this.colors = colorsFor(this.stream);
    this.stderrColors = colorsFor(stderr);
    // A terminal that reports no width, as under `docker run -t` in CI, cannot be redrawn.
    this.live = capable(this.stream) && Boolean(this.stream.columns);
  }

  /** Text for a person, which the caller has made printable. */
  print(text: string): void {
    this.stream.write(`${text}\n`);
  }

  /** The command's outcome, as a document or as text. Only the first counts, so an error never adds a second. */
  result(document: unknown, render?: (colors: Colors) => string): void {
    if (this.hasResult) return;
    this.hasResult = true;
    const text = this.json ? jsonText(document) : render?.(this.colors);
    if (text !== undefined) this.host.stdout.write(`${text}\n`);
  }

  note(message: string): void {
    if (message) this.host.stderr.write(`${printable(message)}\n`);
  }

  warn(message: string): void {
    this.host.stderr.write(`${this.stderrColors.yellow('warning:')} ${printable(message)}\n`);
  }

  error(message: string): void {
    this.host.stderr.write(`${this.stderrColors.red('error:')} ${printable(message)}\n`);
  }
}

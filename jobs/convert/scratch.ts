import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import { formatBytes } from '../../domain/support/figures.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import { trackProgress } from './progress.js';

const WATCH_MS = 500;

/** A folder in TMPDIR for the length of `use`. `bytes` is what it will take, for the message when that is too much. */
export async function withScratch<T>(bytes: number, use: (folder: string) => Promise<T>): Promise<T> {
  let folder: string | undefined;
  try {
    folder = await mkdtemp(join(tmpdir(), 'slipway-'));
    return await use(folder);
  } catch (error) {
    if (!isFullDisk(error)) throw error;
    const need = `This job needs about ${formatBytes(bytes)} there`;
    throw new Refusal(`The disk that holds ${tmpdir()} is full. ${need}. Free some space, and submit the model again.`);
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

/** Reports the size of a file that another program writes as progress, until `writing` ends. */
export function watchGrowth<T>(
  file: string,
  expected: number,
  onLine: (line: JobLine) => void,
  writing: Promise<T>,
): Promise<T> {
  return watchProgress(async () => (await stat(file)).size, { total: expected, unit: 'bytes' }, onLine, writing);
}

export async function watchProgress<T>(
  measure: () => Promise<number>,
  { total, unit }: { total: number; unit: string },
  onLine: (line: JobLine) => void,
  writing: Promise<T>,
): Promise<T> {
  let seen = 0;
  let watching = true;
  const advance = trackProgress(0, total, (line) => watching && onLine(line), unit);
  const look = (measured: number): void => {
    const done = Math.min(measured, total - 1);
    advance(done - seen);
    seen = done;
  };
  const timer = setInterval(() => void measure().then(look, () => undefined), WATCH_MS);
  try {
    return await writing;
  } finally {
    watching = false;
    clearInterval(timer);
  }
}

/** Other programs tell it only in words: numpy's are "N requested and M written", C++'s "iostream error". */
function isFullDisk(error: unknown): boolean {
  const words = /No space left|quota exceeded|requested and \d+ written|iostream error/i;
  return ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '') || words.test(messageOf(error));
}

import { closeSync, createReadStream, createWriteStream, fstatSync, openSync, readSync } from 'node:fs';
import { stat, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { codeOf } from '../../../domain/support/errors.js';
import { MIB } from '../../../domain/parsing/limits.js';
import type { LogLine } from '../runtime.js';
import { incarnationOf, lastLaunch, lastLaunchNumber, observeFolder, unlessMissing } from './launches.js';

const BATCH_BYTES = 256 * 1024;
const MAX_SERVICE_LOG_BYTES = 10 * MIB;

/** A line's id is its launch and the offset of its end. */
export function linesAfter(folder: string, after = '1:0'): LogLine[] {
  const [first = 1, offset = 0] = after.split(':').map(Number);
  const last = lastLaunchNumber(folder);
  const stillWriting = observeFolder(folder).state === 'running';
  for (let number = first; number <= last; number++) {
    const lines = readLines(folder, number, number === first ? offset : 0, number < last || !stillWriting);
    if (lines.length > 0) return lines;
  }
  return [];
}

export function lastLines(folder: string, count: number): LogLine[] {
  return readLines(folder, lastLaunchNumber(folder), -BATCH_BYTES, true).slice(-count);
}

/** A job's log is left alone: it ends with the job, and its lines are known by their offsets. */
export async function trimServiceLog(folder: string): Promise<void> {
  try {
    const last = lastLaunchNumber(folder);
    const log = join(folder, `${last}.log`);
    const { size } = await stat(log);
    if (size <= MAX_SERVICE_LOG_BYTES) return;
    // The last lines of an engine that has died are still to be read.
    if (!lastLaunch(folder, last)?.port || observeFolder(folder).state !== 'running') return;

    // The engine keeps the file open and appends, so it is emptied in place, also if the disk has no room for the copy.
    const end = createReadStream(log, { start: size - MAX_SERVICE_LOG_BYTES });
    await pipeline(end, createWriteStream(`${log}.1`, { mode: 0o600 })).finally(() => truncate(log));
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
}

/** A negative `offset` counts from the end. A line with no newline yet is left for later, unless the log is `finished`. */
function readLines(folder: string, number: number, offset: number, finished: boolean): LogLine[] {
  const file = unlessMissing(() => openSync(join(folder, `${number}.log`), 'r'));
  if (file === undefined) return [];
  try {
    const { size } = fstatSync(file);
    const start = offset < 0 ? Math.max(0, size + offset) : Math.min(offset, size);
    const buffer = Buffer.alloc(Math.min(BATCH_BYTES, size - start));
    const bytes = buffer.subarray(0, readSync(file, buffer, 0, buffer.length, start));

    const launch = lastLaunch(folder, number);
    const incarnation = launch ? incarnationOf(launch) : String(number);
    const lines: LogLine[] = [];
    for (let from = 0; from < bytes.length;) {
      let end = bytes.indexOf('\n', from) + 1;
      const fillsBatch = from === 0 && bytes.length === BATCH_BYTES;
      if (end === 0 && (fillsBatch || (finished && start + bytes.length === size))) end = bytes.length;
      if (end === 0) break;
      const text = bytes.toString('utf8', from, end).trimEnd();
      lines.push({ id: `${number}:${start + end}`, incarnation, text });
      from = end;
    }
    return lines;
  } finally {
    closeSync(file);
  }
}

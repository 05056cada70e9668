import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isDiskFull } from '../../domain/support/errors.js';

/** Replaces a small file at one stroke, also on a full disk. Its readers must ignore spaces at its end. */
export function overwrite(file: string, text: string): void {
  const draft = `${file}.${process.pid}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    const old = statSync(file, { throwIfNoEntry: false });
    if (!old || !isDiskFull(error)) throw error;
    // Into the block that the file has. Were it emptied first, another process could take that.
    writeFileSync(file, text.padEnd(old.size), { flag: 'r+', flush: true });
  }
}

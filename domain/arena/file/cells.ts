import type { CsvRecord } from '../../parsing/csv.js';
import { MAX_HELD_CHARACTERS } from './lines.js';

export interface Cells extends CsvRecord {
  /** A stray quote may have swallowed cells or rows, so the cells cannot be trusted. */
  misquoted: boolean;
}

/**
 * Joins lines into CSV records. Unlike csv-parse, it marks a record with a stray quote and goes on, so one reading
 * names every bad line. It jumps from quote to quote, and a test holds it to csv-parse's results.
 */
export class CellSplitter {
  private record: Cells | undefined;
  /** The quoted cell that is still open. */
  private quoted: string | undefined;
  private characters = 0;

  constructor(private readonly delimiter: string) {}

  /** The record that this line ends, if it ends one. */
  push(text: string, line: number): Cells | undefined {
    if (!this.record) {
      if (!text.includes('"')) return { line, cells: text.split(this.delimiter), misquoted: false };
      this.record = { line, cells: [], misquoted: false };
      this.characters = 0;
    }
    this.characters += text.length + 1;
    if (this.characters > MAX_HELD_CHARACTERS) return this.end();
    const { record } = this;
    for (let at = 0; at <= text.length;) {
      if (this.quoted !== undefined) {
        const close = closingQuote(text, at);
        this.quoted += close < 0 ? `${text.slice(at)}\n` : text.slice(at, close);
        if (close < 0) return undefined;
        at = close + 1;
      }
      const found = text.indexOf(this.delimiter, at);
      const stop = found < 0 ? text.length : found;
      const bare = text.slice(at, stop);
      if (this.quoted === undefined && bare.trimStart().startsWith('"')) {
        this.quoted = '';
        at += bare.indexOf('"') + 1;
        continue;
      }
      if (this.quoted !== undefined && bare.trim()) record.misquoted = true;
      record.cells.push(this.quoted?.replaceAll('""', '"') ?? bare);
      this.quoted = undefined;
      at = stop + 1;
    }
    this.record = undefined;
    return record;
  }

  /** The record whose quote was never closed, if there is one. */
  end(): Cells | undefined {
    const { record } = this;
    this.record = this.quoted = undefined;
    return record && { ...record, misquoted: true };
  }
}

function closingQuote(text: string, from: number): number {
  let at = text.indexOf('"', from);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at;
}

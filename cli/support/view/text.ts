import { stripVTControlCharacters } from 'node:util';
import type { Colors } from 'picocolors/types.js';

// Control characters, and the marks that make a terminal show text in another order than it is stored.
const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text from a model, a log or a user, made safe for a terminal. Lines and tabs are kept. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);
}

export function oneLine(text: string): string {
  return printable(text.trim().replace(/[\t\r\n]+/g, ' '));
}

/** JSON.stringify leaves the C1 controls raw, and a terminal obeys those too. */
export function jsonText(document: unknown): string {
  return JSON.stringify(document, null, 2).replace(UNSAFE, escaped);
}

/** Indents every line but the first. */
export function hangingIndent(text: string, spaces: number): string {
  return text.replaceAll('\n', `\n${' '.repeat(spaces)}`);
}

/** Breaks lines between words. A word longer than `width` stays whole. */
export function wrapped(text: string, width: number): string {
  const lines = text.match(new RegExp(`\\S.{0,${Math.max(0, width - 1)}}(?=\\s|$)|\\S+`, 'gu')) ?? [];
  return lines.map((line) => line.trimEnd()).join('\n');
}

/** Aligns cells, which are already printable and may be coloured. The last column may have several lines. */
export function table(rows: string[][], indent = ''): string {
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(cell))));

  const lines = rows.map((row) => {
    const padded = row.slice(0, -1).map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell) + 2));
    const lead = indent + padded.join('');
    return (lead + hangingIndent(row.at(-1) ?? '', widthOf(lead))).trimEnd();
  });
  return lines.join('\n');
}

/** A name and its value. One with no value is left out. */
export type Fact = [name: string, value: string | false | null | undefined];

export function factTable(facts: Fact[], { dim }: Colors): string {
  return table(
    facts.flatMap(([name, value]) => (value ? [[dim(name), printable(value.trimEnd())]] : [])),
    '  ',
  );
}

/** Three significant digits, or two under 0.1, and a dash for what was not measured. */
export function figure(value: number | null): string {
  if (value === null) return '-';
  if (value === 0 || value >= 99.95) return value.toFixed(0);
  return value.toPrecision(value < 0.1 ? 2 : 3);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** An estimate, with no more digits than it deserves. */
export function roughly(seconds: number): string {
  if (seconds < 90) return `${Math.max(1, Math.ceil(seconds / 5)) * 5} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function duration(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function age(time: string, now = Date.now()): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

export function byteSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 999_500) return `${Math.round(bytes / 1e3)} kB`;
  return bytes < 999_500_000 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export function labelList(labels: Record<string, string>): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return oneLine(pairs.join(', '));
}

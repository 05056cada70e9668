// How texts that people type become values, and back, with nothing lost on the way.
import { faultAt } from './faults.js';

/** A form's texts, by the keys of its fields. An empty one is left to its default. */
export type Draft = Record<string, string>;

export function listIn(text = ''): string[] {
  return text.split(/[\n,]/).flatMap((item) => item.trim() || []);
}

export function linesIn(text = ''): string[] {
  return text.split('\n').flatMap((item) => item.trim() || []);
}

/** `key=value`, each on a line or after a comma. A comma that no further pair follows is part of its value. */
export function pairsIn(text: string, field: string): Record<string, string> {
  const pairs = new Map<string, string>();
  for (const pair of linesIn(text.replace(/,(?=[^,=\n]+=)/g, '\n'))) {
    const [, key, value = ''] = /^([^=]+?)\s*=\s*(.*)$/.exec(pair) ?? [];
    if (!key) throw faultAt(field, `needs key=value, and “${pair}” is not that`);
    if (pairs.has(key)) throw faultAt(field, `has ${key} twice, and can keep only one`);
    pairs.set(key, value);
  }
  return Object.fromEntries(pairs);
}

export function pairsText(pairs: Record<string, unknown>, between = '\n'): string {
  return Object.entries(pairs)
    .map(([key, value]) => `${key}=${String(value)}`)
    .join(between);
}

const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\' };

/** On one line, with its line breaks to be seen. */
export function escaped(text: string): string {
  return text.replace(/[\n\r\t\\]/g, (character) => ESCAPES[character]!);
}

export function unescaped(text: string): string {
  return text.replace(/\\[nrt\\]/g, (escape) => Object.keys(ESCAPES).find((each) => ESCAPES[each] === escape)!);
}

/** Those of `keys` that are filled in. The server reads a number from its text. */
export function filled<Key extends string>(draft: Draft, ...keys: Key[]): Partial<Record<Key, never>> {
  return Object.fromEntries(keys.flatMap((key) => (draft[key]?.trim() ? [[key, draft[key]]] : []))) as never;
}

import { createHash, hash } from 'node:crypto';
import { readBattles } from './file.js';
import { hasOwnId } from './file-row.js';
import { KeySet } from './key-set.js';
import { OUTCOMES, ROW, type BattleJudge } from './outcomes.js';

const PART_ROWS = 5000;

export interface BattleFile {
  names: string[];
  /** In stretches of a size that is stored at once. */
  parts: Uint32Array[];
  count: number;
  /** Rows that were left out, since an earlier one had their id. */
  repeated: number;
}

/**
 * Reads a whole file, and gives each row the key by which it is known when it comes again. That is made of its id or
 * time. A row with neither is known only by its place in a file of the very same outcomes.
 */
export async function readBattleFile(
  open: () => AsyncIterable<Uint8Array>,
  subject: string,
  judge: BattleJudge,
): Promise<BattleFile> {
  const models = new Map<string, number>();
  const numberOf = (name: string): number => models.get(name) ?? models.set(name, models.size).size - 1;
  const [seen, repeats, content] = [new KeySet(), new Map<string, number>(), createHash('sha256')];
  const parts: Uint32Array[] = [];
  let [count, repeated] = [0, 0];

  await readBattles(open, subject, ({ model_a, model_b, winner, identity }) => {
    const isUnique = hasOwnId(identity);
    const text = [judge, model_a, model_b, isUnique ? '' : winner, identity, ''].join('\n');
    content.update(text);
    let key = identity ? keyOf(text) : undefined;
    if (key && !seen.add(...key)) {
      if (isUnique) return void repeated++;
      // A file may well have two battles of one day, or of one question, that ended alike.
      key = keyOf(text + repeats.set(text, (repeats.get(text) ?? 0) + 1).get(text));
    }
    if (count % PART_ROWS === 0) parts.push(new Uint32Array(PART_ROWS * ROW));
    const row = [numberOf(model_a), numberOf(model_b), OUTCOMES.indexOf(winner), key?.[0] ?? 0, key?.[1] ?? 0];
    parts.at(-1)!.set(row, (count++ % PART_ROWS) * ROW);
  });
  if (count % PART_ROWS > 0) parts.push(parts.pop()!.subarray(0, (count % PART_ROWS) * ROW));

  const [high, low] = keyOf(content.digest('hex'));
  let place = 0;
  for (const part of parts) {
    for (let at = 0; at < part.length; at += ROW) {
      if (part[at + 3] === 0) part.set([high, low + Math.imul(place++, 0x9e3779b1)], at + 3);
    }
  }
  return { names: [...models.keys()], parts, count, repeated };
}

function keyOf(text: string): [high: number, low: number] {
  const digest = hash('sha256', text);
  return [parseInt(digest.slice(0, 8), 16) || 1, parseInt(digest.slice(8, 16), 16)];
}

import { createHash } from 'node:crypto';
import { hasOwnId, type FileBattle } from '../file/row.js';
import { keyOf, KeySet } from './key-set.js';
import { NumberList } from '../number-list.js';
import { ROW, type BattleJudge } from '../outcomes.js';

/** The keys that 0.1.0 gave a file's rows. They are all that its imports kept of a row's id and time. */
export class ReleaseKeys {
  private readonly keys = new NumberList(Uint32Array);
  private readonly seen = new KeySet();
  private readonly repeats = new Map<string, number>();
  private readonly content = createHash('sha256');

  constructor(private readonly judge: BattleJudge) {}

  add({ model_a, model_b, winner, identity }: FileBattle): void {
    const isUnique = hasOwnId(identity);
    const text = [this.judge, model_a, model_b, isUnique ? '' : winner, identity, ''].join('\n');
    this.content.update(text);
    if (!identity) return this.keys.push(0, 0);
    const key = keyOf(text);
    if (this.seen.add(...key) || isUnique) return this.keys.push(...key);
    this.repeats.set(text, (this.repeats.get(text) ?? 0) + 1);
    this.keys.push(...keyOf(text + this.repeats.get(text)));
  }

  /** A copy of the file's rows, with these keys. One with no identity was known by its place in the very same file. */
  end(rows: Uint32Array): Uint32Array {
    const keyed = rows.slice();
    const keys = this.keys.values();
    const [high, low] = keyOf(this.content.digest('hex'));
    for (let row = 0, place = 0; row < keys.length / 2; row++) {
      const key = keys[2 * row] ? keys.subarray(2 * row, 2 * row + 2) : [high, low + Math.imul(place++, 0x9e3779b1)];
      keyed.set(key, row * ROW + 3);
    }
    return keyed;
  }
}

import { hash } from 'node:crypto';

export function keyOf(text: string): [high: number, low: number] {
  const digest = hash('sha256', text);
  return [parseInt(digest.slice(0, 8), 16) || 1, parseInt(digest.slice(8, 16), 16)];
}

/** A set of 64-bit keys, each given as two halves. A million take 16 MB, where a `Set` would take ten times that. */
export class KeySet {
  private slots = new Uint32Array(2048);
  private size = 0;

  has(high: number, low: number): boolean {
    return this.slots[this.find(high, low)] !== 0;
  }

  /** Returns false if it was there. `high` must not be 0, which marks a free slot. */
  add(high: number, low: number): boolean {
    const at = this.find(high, low);
    if (this.slots[at] !== 0) return false;
    this.slots[at] = high;
    this.slots[at + 1] = low;
    if (++this.size * 2.5 > this.slots.length) this.grow();
    return true;
  }

  private find(high: number, low: number): number {
    const { slots } = this;
    let at = (low << 1) & (slots.length - 1);
    while (slots[at] !== 0 && (slots[at] !== high || slots[at + 1] !== low)) at = (at + 2) & (slots.length - 1);
    return at;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Uint32Array(2 * old.length);
    this.size = 0;
    for (let at = 0; at < old.length; at += 2) if (old[at] !== 0) this.add(old[at]!, old[at + 1]!);
  }
}

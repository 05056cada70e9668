import { createHash } from 'node:crypto';

/** A stream of choices. Each part of a run names its own, so that timing cannot shift one part's choices to another. */
export class Dice {
  private thrown = 0;

  constructor(private readonly name: string) {}

  /** From `low` up to, but without, `high`. */
  between(low: number, high: number) {
    const bits = createHash('sha256').update(`${this.name} ${this.thrown++}`).digest().readUInt32BE();
    return low + ((high - low) * bits) / 2 ** 32;
  }

  below(count: number) {
    return Math.floor(this.between(0, count));
  }

  chance(share: number) {
    return this.between(0, 1) < share;
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.below(items.length)]!;
  }

  shuffled<Item>(items: readonly Item[]) {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]!);
  }
}

/** By a `choice` from 0 to 1 that was thrown earlier. */
export function oneOf<Item>(items: Item[], choice: number): Item | undefined {
  return items[Math.floor(choice * items.length)];
}

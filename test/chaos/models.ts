import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DAMAGES, makeBrokenCheckpoint, makeCheckpoint } from '../support/checkpoints.js';
import { Dice } from './dice.js';
import type { Site } from './site.js';

/** Converts to two parts. */
const LARGER = { hidden: 512, intermediate: 1536, layers: 3 };
const BROKEN = ['cut-off', 'no-config', 'unknown-architecture', 'wrong-shapes'] as const;

/** Puts checkpoints on the Hub as they are wanted. */
export class Models {
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(private readonly site: Site) {}

  async choose(dice: Dice, key: string): Promise<{ model_repo: string; refusal?: RegExp }> {
    const { root } = this.site;
    const share = dice.between(0, 1);
    if (share < 0.03) return { model_repo: 'chaos/absent', refusal: /does not exist/ };
    if (share < 0.08) {
      const damage = dice.pick(BROKEN);
      const model_repo = await this.publish(damage, () => makeBrokenCheckpoint(root, damage));
      return { model_repo, refusal: DAMAGES[damage].says };
    }
    if (share < 0.14) return { model_repo: await this.publish('nan', () => withNaN(root)), refusal: /a NaN/ };
    if (share < 0.5) {
      const seed = dice.below(2);
      const make = () => makeCheckpoint(root, { seed, ...(seed === 0 && LARGER) });
      return { model_repo: await this.publish(`shared-${seed}`, make) };
    }
    return { model_repo: await this.own(key) };
  }

  /** Weights that no other name has. */
  own(name: string) {
    const seed = 10 + new Dice(name).below(2 ** 30);
    return this.publish(`own-${name}`, () => makeCheckpoint(this.site.root, { seed }));
  }

  private async publish(name: string, make: () => Promise<string>) {
    const repo = `chaos/${name}`;
    const made = this.made.get(repo) ?? make().then((folder) => this.site.hub.addRepo(repo, folder));
    this.made.set(repo, made);
    await made;
    return repo;
  }
}

/** It passes inspection, and is refused only once its upload is open. */
async function withNaN(root: string) {
  const folder = await makeCheckpoint(root, { seed: 2 });
  const file = join(folder, 'model.safetensors');
  const weights = await readFile(file);
  weights.writeUInt16LE(0x7fc0, weights.length - 2);
  await writeFile(file, weights);
  return folder;
}

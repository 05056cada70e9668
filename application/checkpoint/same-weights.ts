import { openSource } from '../../adapters/source/open.js';
import { withReader } from '../../adapters/source/reading.js';
import type { Entry, FileReader, SourceOptions } from '../../adapters/source/source.js';
import type { ModelFolder } from './trainer-folder.js';

const BLOCK_BYTES = 2 ** 20;
const PROBES = 32;

/** Whether two folders' weights are the same bytes. In a bucket only equal ETags show it, so nothing is downloaded. */
export async function haveSameWeights(a: ModelFolder, b: ModelFolder, options: SourceOptions): Promise<boolean> {
  const ours = weightsIn(a);
  const theirs = weightsIn(b);
  const areAlike = ({ name, etag }: Entry, at: number): boolean =>
    name === theirs[at]!.name && etag === theirs[at]!.etag;
  if (ours.length === 0 || ours.length !== theirs.length || !ours.every(areAlike)) return false;
  if (a.ref.type === 's3') return ours.every(({ etag }) => etag);

  const [first, second] = await Promise.all([openSource(a.ref, options), openSource(b.ref, options)]);
  try {
    // A few blocks of each file tell most pairs apart, even where the first layers were frozen.
    for (const probes of [PROBES, Infinity]) {
      for (const { name } of ours) {
        const isSame = await withReader(first.open(name), (one) =>
          withReader(second.open(name), (other) => haveSameBlocks(one, other, probes)),
        );
        if (!isSame) return false;
      }
    }
    return true;
  } finally {
    await Promise.all([first.close(), second.close()]);
  }
}

function weightsIn({ entries }: ModelFolder): Entry[] {
  return entries.filter(({ name }) => name.endsWith('.safetensors')).sort((a, b) => (a.name < b.name ? -1 : 1));
}

async function haveSameBlocks(one: FileReader, other: FileReader, probes: number): Promise<boolean> {
  const { size } = one;
  if (size === undefined || size !== other.size) return false;
  const ours = Buffer.alloc(BLOCK_BYTES);
  const theirs = Buffer.alloc(BLOCK_BYTES);
  for (let at = 0; at < size; at += Math.max(BLOCK_BYTES, Math.ceil(size / probes))) {
    await Promise.all([one.read(at, ours), other.read(at, theirs)]);
    if (!ours.equals(theirs)) return false;
  }
  return true;
}

import { mkdir, open, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenModel } from '../../../application/checkpoint/inspect.js';
import { isLinkable } from '../../../application/checkpoint/recipe.js';
import { withReader } from '../../../adapters/source/reading.js';
import type { Source } from '../../../adapters/source/source.js';
import type { FallbackPlan } from '../../../domain/checkpoint/fallback/plan.js';
import { labelOf } from '../../../domain/checkpoint/source.js';
import type { JobLine } from '../../../domain/artifact/convert-job.js';
import { Cursor } from '../../../adapters/source/cursor.js';
import { trackProgress } from '../progress.js';

const BLOCK_BYTES = 4 * 2 ** 20;

/**
 * Puts the plan's files, and no others, into a new folder. Weights get names of our own, since an index may call a
 * shard anything. Those of a folder on this machine are linked and not copied.
 */
export async function stage(
  { source, inspection }: OpenModel,
  { settings, weights }: FallbackPlan,
  folder: string,
  onLine: (line: JobLine) => void,
): Promise<void> {
  await mkdir(folder);
  const { ref } = inspection.source;
  const total = [...weights.values()].reduce((sum, size) => sum + size, 0);
  const advance = trackProgress(0, total, onLine);
  for (const [file, bytes] of settings) await writeFile(join(folder, file), bytes);
  for (const [index, [file, size]] of [...weights].entries()) {
    const path = join(folder, `model-${String(index + 1).padStart(5, '0')}.safetensors`);
    if (isLinkable(source, ref)) await symlink(join(labelOf(ref), file), path).then(() => advance(size));
    else await copy(source, file, size, path, advance);
  }
}

/** A folder's reader refuses a file that has changed, but the converter reads linked weights without it. */
export async function refuseChanged({ source, inspection }: OpenModel, { weights }: FallbackPlan): Promise<void> {
  if (!isLinkable(source, inspection.source.ref)) return;
  for (const file of weights.keys()) await withReader(source.open(file), (reader) => reader.read(0, Buffer.alloc(1)));
}

async function copy(
  source: Source,
  file: string,
  size: number,
  path: string,
  advance: (bytes: number) => void,
): Promise<void> {
  const cursor = new Cursor(source);
  const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
  const output = await open(path, 'wx');
  try {
    for (let position = 0; position < size; position += BLOCK_BYTES) {
      const block = buffer.subarray(0, size - position);
      await cursor.fill(block, file, position);
      await output.appendFile(block);
      advance(block.length);
    }
  } finally {
    await Promise.all([cursor.close(), output.close()]);
  }
}

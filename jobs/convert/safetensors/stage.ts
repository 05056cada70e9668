import { mkdir, open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Source } from '../../../adapters/source/source.js';
import { mergeTensors } from '../../../domain/checkpoint/merge.js';
import { INDEX_FILE, type SourceTensor } from '../../../domain/checkpoint/safetensors.js';
import type { JobLine } from '../../../domain/artifact/convert-job.js';
import { CONFIG_FILE } from '../../../domain/artifact/manifest.js';
import { Cursor } from '../../../adapters/source/cursor.js';
import { trackProgress } from '../progress.js';
import { writeMerged } from './copy.js';

export const MATRICES = 'matrices';
export const KEPT = 'kept';

export interface Piece {
  /** Under `MATRICES` or `KEPT`. */
  file: string;
  isMatrix: boolean;
  tensor: SourceTensor;
}

/**
 * Writes each tensor to a file of its own, in one pass. llm-compressor loads a whole file at once, and is shown only
 * `MATRICES`: a checkpoint with nothing else of the source's in it.
 */
export async function stage(
  source: Source,
  pieces: Piece[],
  folder: string,
  onLine: (line: JobLine) => void,
): Promise<void> {
  for (const name of [MATRICES, KEPT]) await mkdir(join(folder, name));
  const total = pieces.reduce((sum, { tensor }) => sum + tensor.end - tensor.start, 0);
  const advance = trackProgress(0, total, onLine);
  const cursor = new Cursor(source);
  try {
    for (const { file, isMatrix, tensor } of pieces) {
      await writeTensor(tensor, cursor, join(folder, isMatrix ? MATRICES : KEPT, file));
      advance(tensor.end - tensor.start);
    }
  } finally {
    await cursor.close();
  }
  const matrices = pieces.filter(({ isMatrix }) => isMatrix);
  const weight_map = Object.fromEntries(matrices.map(({ tensor, file }) => [tensor.name, file]));
  await writeFile(join(folder, MATRICES, INDEX_FILE), JSON.stringify({ weight_map }));
  await writeFile(join(folder, MATRICES, CONFIG_FILE), '{}');
}

async function writeTensor(tensor: SourceTensor, cursor: Cursor, path: string): Promise<void> {
  const file = await open(path, 'wx');
  try {
    await writeMerged(mergeTensors([tensor]), cursor, {
      needs: () => true,
      write: (_, bytes) => file.appendFile(bytes),
    });
  } finally {
    await file.close();
  }
}

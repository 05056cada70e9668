import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readHeader } from '../../../application/checkpoint/read.js';
import { DiskSource } from '../../../adapters/source/disk.js';
import type { OpenModel } from '../../../application/checkpoint/inspect.js';
import { ensureCompressor } from '../../../adapters/tools/index.js';
import { runTool } from '../../../adapters/tools/run.js';
import { Defect, parseJsonObject } from '../../../domain/checkpoint/defect.js';
import type { SourceTensor } from '../../../domain/checkpoint/safetensors.js';
import type { Compression } from '../../../domain/checkpoint/safetensors-artifact/compression.js';
import type { SafetensorsPlan } from '../../../domain/checkpoint/safetensors-artifact/plan.js';
import { CONFIG_FILE, type ArtifactManifest } from '../../../domain/artifact/manifest.js';
import { watchProgress, withScratch } from '../scratch.js';
import type { Destination } from '../stream.js';
import { streamTensors } from './index.js';
import { KEPT, MATRICES, stage } from './stage.js';

const DRIVER = join(import.meta.dirname, 'driver.py');
const QUANTIZED = 'quantized';
export const PYTHON_ENV = { HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1', TQDM_DISABLE: '1', USER: 'slipway' };

/** Makes the artifact with llm-compressor, by way of a scratch folder. */
export async function compress(
  model: OpenModel,
  plan: SafetensorsPlan,
  compression: Compression,
  destination: Destination,
): Promise<ArtifactManifest> {
  const { onLine } = destination;
  const log = (message: string): void => onLine({ type: 'log', message });
  const python = await ensureCompressor({ onLine: log });
  const { matrices } = compression;
  const pieces = plan.tensors.map((tensor, index) => {
    return { tensor, file: `${index}.safetensors`, isMatrix: matrices.has(tensor.name) };
  });

  return withScratch(model.inspection.scratch_bytes, async (folder) => {
    log('Gathering the weights');
    await stage(model.source, pieces, folder, onLine);
    log(`Running llm-compressor for ${compression.scheme}`);
    const written = async (): Promise<number> =>
      (await readdir(join(folder, QUANTIZED))).filter((file) => file.endsWith('.safetensors')).length;
    await watchProgress(
      written,
      { total: matrices.size, unit: 'tensors' },
      onLine,
      runCompressor(python, compression, folder),
    );
    await rm(join(folder, MATRICES), { recursive: true });

    const source = await DiskSource.at(folder, { endpoint: '' });
    const tensors: SourceTensor[] = [];
    for (const { tensor, file, isMatrix } of pieces) {
      const made = await readHeader(source, join(isMatrix ? QUANTIZED : KEPT, file));
      if (!made || (isMatrix && !made.some(({ name }) => name === `${tensor.name}_scale`))) {
        throw new Defect(`llm-compressor did not quantize ${tensor.name}. Use the quantization none.`);
      }
      tensors.push(...made);
    }
    const { quantization_config } = parseJsonObject(CONFIG_FILE, await readFile(join(folder, QUANTIZED, CONFIG_FILE)));
    const config = Buffer.from(`${JSON.stringify({ ...plan.config, quantization_config }, null, 2)}\n`);
    const sideFiles = new Map(plan.sideFiles).set(CONFIG_FILE, config);
    return streamTensors(model, { source, tensors, sideFiles, madeAgain: true }, destination);
  });
}

async function runCompressor(python: string, { scheme, ignore }: Compression, folder: string): Promise<void> {
  const args = ['-I', '-X', 'utf8', DRIVER, MATRICES, QUANTIZED, scheme, ...ignore];
  const { ok, lines } = await runTool(python, args, { folder, env: PYTHON_ENV });
  if (ok) return;
  const last = lines.findLast((line) => line.startsWith('failure: ')) ?? lines.at(-1) ?? 'it printed nothing';
  throw new Defect(`llm-compressor stopped: ${last.replace(/^failure: |\.$/g, '')}. Try the quantization none.`);
}

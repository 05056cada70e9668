import { join } from 'node:path';
import { usableCores } from '../../adapters/system/cores.js';
import { usableMemory } from '../../adapters/system/room.js';
import { runTool } from '../../adapters/tools/run.js';
import { brokenArtifact, quality, type Quality } from '../../domain/checkpoint/quality.js';
import { formatBytes } from '../../domain/support/figures.js';
import { PYTHON_ENV } from '../convert/safetensors/compress.js';
import { BrokenArtifact, layoutOf, unmeasurable, writeText, type Comparison } from './perplexity.js';

const DRIVER = join(import.meta.dirname, 'driver.py');
/** Python, torch and one chunk's logits. */
const WORKING_BYTES = 1.5e9;

/** transformers unpacks a quantized model whole, and a job that the kernel kills would only be tried again. */
export function refuseIfTooLarge(unpackedBytes: number, available = usableMemory()): void {
  const needed = unpackedBytes + WORKING_BYTES;
  if (needed <= available) return;
  throw unmeasurable(`that takes about ${formatBytes(needed)} of memory, and the job has ${formatBytes(available)}`);
}

/** Compares two folders of safetensors, on the text and at the positions that GGUF files are compared on. */
export async function compareInTransformers(comparison: Comparison): Promise<Omit<Quality, 'reference'>> {
  const { program, reference, quantized, folder, onLine } = comparison;
  const { context, chunks, scored } = layoutOf(comparison.tokens, comparison.contextLength);
  const args = ['-I', '-X', 'utf8', DRIVER, reference, quantized, await writeText(folder), `${context}`, `${chunks}`];
  onLine({ type: 'log', message: 'Running the unquantized and the quantized model over the text' });
  let done = 0;
  const { lines } = await runTool(program, args, {
    folder,
    env: { ...PYTHON_ENV, OMP_NUM_THREADS: String(usableCores()) },
    onLine: (line) => {
      if (line !== 'chunk') return;
      onLine({ type: 'progress', done: ++done * scored, total: 2 * chunks * scored, unit: 'tokens' });
    },
  });
  const said = (label: string): string | undefined =>
    lines.findLast((line) => line.startsWith(label))?.slice(label.length);
  const printed = said('result: ');
  if (!printed) {
    const cause = said('failure: ') ?? lines.at(-1) ?? 'it printed nothing';
    throw unmeasurable(`transformers stopped: ${cause.replace(/\.$/, '')}`);
  }
  const result = brokenArtifact.or(quality.omit({ reference: true })).parse(JSON.parse(printed));
  if ('broken' in result) throw new BrokenArtifact(result.broken);
  return result;
}

import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { usableProcessors } from '../../adapters/system/cores.js';
import { convertWithOllama } from '../convert/peers.js';
import { repeat, type Figure } from '../figures.js';
import { CLI, measure, plainEnv, type Cost } from '../processes.js';
import { download } from './download.js';
import { againstGgml } from './kernels.js';

const ROUNDS = 2;
/** A repo or a folder, with BF16 weights. */
const MODEL = process.env.BENCH_MODEL ?? 'HuggingFaceTB/SmolLM2-1.7B-Instruct';

/** A real model to Q4_K_M beside Ollama, and the K kernels beside ggml's. It needs the Hub. */
export async function* quantize(): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  try {
    const folder = existsSync(MODEL) ? resolve(MODEL) : await download(MODEL, scratch);
    const withSlipway = (quantization: string): Promise<Cost> => {
      const out = join(scratch, quantization);
      rmSync(out, { recursive: true, force: true });
      return measure(
        [process.execPath, CLI, 'convert', folder, '--quantization', quantization, '--out', out],
        plainEnv(),
      );
    };

    // This also brings the source into the page cache.
    await withSlipway('bf16');
    const rounds = await repeat(ROUNDS, async () => ({
      ours: await withUse(() => withSlipway('q4_k_m')),
      ollama: await withUse(() => convertWithOllama(folder, scratch, 'q4_K_M')),
    }));
    const ours = rounds.map((round) => round.ours);
    const ollama = rounds.map((round) => round.ollama);

    yield {
      name: `slipway convert, ${basename(MODEL)} to Q4_K_M`,
      samples: ours.map(({ seconds }) => seconds),
      unit: 's',
    };
    yield {
      name: '  its peak memory',
      samples: ours.map(({ megabytes }) => megabytes),
      unit: 'MB',
      atMost: memoryTarget(),
    };
    yield { name: '  its use of the processor', samples: ours.map(({ use }) => use), unit: '%', moreIsBetter: true };
    const samples = rounds.map((round) => round.ollama.seconds / round.ours.seconds);
    yield { name: 'against ollama create', samples, unit: 'times', atLeast: 4 };
    yield { name: '  its time', samples: ollama.map(({ seconds }) => seconds), unit: 's' };
    yield { name: '  its peak memory', samples: ollama.map(({ megabytes }) => megabytes), unit: 'MB' };
    yield { name: '  its use of the processor', samples: ollama.map(({ use }) => use), unit: '%', moreIsBetter: true };
    yield* againstGgml(join(scratch, 'bf16', 'model.gguf'), join(scratch, 'q4_k_m', 'model.gguf'));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The converter's usual 300 MB, and what the reference allows for each core past two. */
function memoryTarget(): number {
  return 300 + 12 * Math.max(0, usableProcessors() - 2);
}

/** Adds the share of all the machine's cores that was busy meanwhile. */
async function withUse(work: () => Promise<Cost>): Promise<Cost & { use: number }> {
  const busyMs = (): number => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
  const before = busyMs();
  const began = performance.now();
  const cost = await work();
  return { ...cost, use: (100 * (busyMs() - before)) / ((performance.now() - began) * cpus().length) };
}

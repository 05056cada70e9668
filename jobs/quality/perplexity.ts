import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { usableCores } from '../../adapters/system/cores.js';
import { errorLineIn, isErrorLine, runTool } from '../../adapters/tools/run.js';
import { Refusal } from '../../domain/support/errors.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import type { Quality } from '../../domain/checkpoint/quality.js';
import { PASSAGES } from './passages.js';

export interface Comparison {
  /** llama-perplexity for GGUF files, and Python for folders of safetensors. */
  program: string;
  reference: string;
  quantized: string;
  contextLength: number;
  tokens: number;
  folder: string;
  onLine: (line: JobLine) => void;
}

/** The quantized model fails where the unquantized one works. */
export class BrokenArtifact extends Refusal {}

const MAX_CONTEXT = 512;
const MIN_CONTEXT = 32;
/** The reference's logits take two bytes for each token of the vocabulary, at each position. */
const MAX_TOKENS = 4096;
/** llama-perplexity gives no summary of fewer than 100. */
const MIN_TOKENS = 128;
const TRIES = 5;
const LAST_LINE = /Final estimate|Unexpected negative standard deviation|Same top p:/;
const GPU_FAULT = /CUDA error|cudaMalloc failed/;
const TEXT = 'text.txt';
const LOGITS = 'logits.bin';
const NUMBER = String.raw`(-?\d+\.\d+)`;

/** Runs both models over the same text, and compares their next-token distributions. */
export async function compareModels(comparison: Comparison): Promise<Omit<Quality, 'reference'>> {
  const { program, reference, quantized, folder, onLine } = comparison;
  const { context, chunks, scored } = layoutOf(comparison.tokens, comparison.contextLength);
  await writeText(folder);
  const common = ['--ctx-size', String(context), '--batch-size', String(context), '--kl-divergence-base', LOGITS];
  // The driver keeps the kernels that it has compiled under HOME, and the tool's is thrown away.
  const env: NodeJS.ProcessEnv = {
    CUDA_CACHE_PATH: process.env.CUDA_CACHE_PATH ?? join(homedir(), '.nv/ComputeCache'),
  };

  const pass = async (label: string, before: number, args: string[], chunkLine: RegExp) => {
    onLine({ type: 'log', message: `Running the ${label} model over the text` });
    let done = 0;
    const onToolLine = (line: string): void => {
      const chunk = Number(chunkLine.exec(line)?.[1] ?? 0);
      if (chunk <= done) return;
      done = chunk;
      onLine({ type: 'progress', done: (before + done) * scored, total: 2 * chunks * scored, unit: 'tokens' });
    };
    const run = (): ReturnType<typeof runTool> =>
      runTool(program, [...common, '--threads', String(usableCores()), ...args], { folder, env, onLine: onToolLine });
    let { ok, lines } = await run();
    if ((!ok || done === 0) && lines.some((line) => GPU_FAULT.test(line))) {
      onLine({ type: 'log', message: 'The GPU has no room, or has failed, so the processor takes over' });
      env.CUDA_VISIBLE_DEVICES = '';
      done = 0;
      ({ ok, lines } = await run());
    }
    // It prints from another thread, and on a busy machine may exit before that has written its result or its cause.
    const isCutShort = (): boolean =>
      ok ? !lines.some((line) => LAST_LINE.test(line)) : done === 0 && !lines.some(isErrorLine);
    for (let tries = 1; tries < TRIES && isCutShort(); tries++) ({ ok, lines } = await run());
    // It exits with 0 after most of its failures.
    if (!ok || done === 0) throw unmeasurable(`llama-perplexity failed on the ${label} model: ${errorLineIn(lines)}`);
    return { done, output: lines.join('\n') };
  };

  const record = ['--model', reference, '--file', TEXT, '--chunks', String(chunks)];
  const base = await pass('unquantized', 0, record, /\[(\d+)\][^[]*$/);
  const { done, output } = await pass('quantized', chunks, ['--model', quantized, '--kl-divergence'], /^(\d+) .*±.*%$/);
  if (done !== base.done) throw unmeasurable(`llama-perplexity compared ${done} of ${base.done} chunks`);
  if (hasNaN(output) && !hasNaN(base.output)) throw new BrokenArtifact('Its predictions are not numbers (NaN)');
  return { ...figuresIn(output), tokens: done * scored };
}

/** Returns the file's name in the folder. */
export async function writeText(folder: string): Promise<string> {
  // Only the second half of each chunk is scored. In the other order, other words fall there.
  await writeFile(join(folder, TEXT), [...PASSAGES, ...PASSAGES.toReversed()].join('\n\n'));
  return TEXT;
}

/** Chunks of equal length that fit the model, with about `tokens` scored positions among them. */
export function layoutOf(tokens: number, contextLength: number): { context: number; chunks: number; scored: number } {
  const wanted = Math.min(Math.max(tokens, MIN_TOKENS), MAX_TOKENS);
  const longest = Math.min(MAX_CONTEXT, contextLength);
  if (longest < MIN_CONTEXT) throw unmeasurable(`the model's context of ${contextLength} tokens is too short`);
  const chunks = Math.ceil(wanted / Math.floor(longest / 2));
  const half = Math.max(MIN_CONTEXT / 2, Math.min(Math.floor(longest / 2), Math.ceil(wanted / chunks) + 1));
  return { context: 2 * half, chunks, scored: half - 1 };
}

/** Reads llama-perplexity's summary. A figure that is missing or NaN is an error. */
export function figuresIn(output: string): Omit<Quality, 'reference' | 'tokens'> {
  const read = (name: string, pattern: string): number[] => {
    const figures = new RegExp(pattern).exec(output)?.slice(1).map(Number);
    if (!figures)
      throw unmeasurable(`llama-perplexity gave no number for the ${name}, as when a model's output is NaN`);
    return figures;
  };
  const [divergence, error] = read('KL divergence', String.raw`Mean\s+KLD:\s*${NUMBER}\s*±\s*${NUMBER}`);
  const [ratio] = read('perplexity ratio', String.raw`Mean PPL\(Q\)/PPL\(base\)\s*:\s*${NUMBER}`);
  const [percent] = read('top-token agreement', String.raw`Same top p:\s*${NUMBER}`);
  return {
    // The stored logits are rounded, so that equal models can come out a hair below zero.
    kl_divergence: Math.max(0, divergence!),
    kl_divergence_error: error!,
    top_token_agreement: Number((percent! / 100).toFixed(5)),
    perplexity_ratio: ratio!,
  };
}

function hasNaN(output: string): boolean {
  return /\bnan\b/i.test(output);
}

export function unmeasurable(cause: string): Refusal {
  return new Refusal(`Cannot measure the quantization's damage: ${cause}.`);
}

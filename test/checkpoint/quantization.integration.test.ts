import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { GGUF_QUANTIZATIONS, type GgufQuantization } from '../../domain/artifact/quantization.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { tensorsOf } from '../support/gguf-tensors.js';
import { convertFolder, scratchFolder, tools, UNQUANTIZED } from './harness.js';

const scratch = scratchFolder();
const NARROW = { hidden: 256, intermediate: 32, heads: 8, kvHeads: 1 };

/** For each model, the quantizations to try, and the types that each must have beside F32. */
const CASES: [string, TinyOptions, Partial<Record<GgufQuantization, string>>][] = [
  [
    'an untied Llama',
    { ...NARROW, intermediate: 256, layers: 10 },
    {
      bf16: 'BF16',
      f16: 'F16',
      q8_0: 'Q8_0',
      q6_k: 'Q6_K',
      q5_k_m: 'Q5_K Q6_K',
      q4_k_m: 'Q4_K Q6_K',
      q4_0: 'Q4_0 Q6_K',
    },
  ],
  [
    'a tied Llama in F16',
    { ...NARROW, tied: true, dtype: 'F16' },
    { bf16: 'BF16', f16: 'F16', q8_0: 'Q8_0', q4_0: 'Q4_0 Q6_K' },
  ],
  [
    'rows that 256 does not divide',
    { hidden: 96, layers: 17 },
    { q6_k: 'Q8_0', q5_k_m: 'Q5_1 Q8_0', q4_k_m: 'Q5_0 Q8_0', q4_0: 'Q4_0 Q8_0' },
  ],
  [
    'rows that 32 does not divide',
    { intermediate: 72, layers: 4 },
    { q5_k_m: 'F16 Q5_1 Q8_0', q4_k_m: 'F16 Q5_0 Q8_0' },
  ],
  [
    "GPT-2's fused attention in F32",
    { ...NARROW, architecture: 'gpt2', layers: 5, context: 32 },
    { bf16: 'BF16', q8_0: 'Q8_0', q5_k_m: 'Q5_1 Q5_K Q6_K Q8_0', q4_k_m: 'Q4_K Q5_0 Q6_K Q8_0' },
  ],
  ['Qwen2', { ...NARROW, architecture: 'qwen2', tied: true }, { q4_k_m: 'Q4_K Q5_0 Q6_K Q8_0' }],
  ['Qwen3', { architecture: 'qwen3' }, { f16: 'F16', q5_k_m: 'Q5_1 Q8_0' }],
  ['Gemma 3', { ...NARROW, architecture: 'gemma3' }, { q4_k_m: 'Q4_K Q5_0 Q6_K Q8_0' }],
  ["Phi's fused matrices", { ...NARROW, architecture: 'phi3', layers: 3 }, { q4_k_m: 'Q4_K Q5_0 Q6_K Q8_0' }],
  [
    "Mixtral's eight experts",
    { ...NARROW, architecture: 'mixtral' },
    {
      bf16: 'BF16',
      q6_k: 'Q6_K Q8_0',
      q5_k_m: 'Q5_1 Q5_K Q6_K Q8_0',
      q4_k_m: 'Q4_K Q5_0 Q5_K Q6_K Q8_0',
      q4_0: 'Q4_0 Q6_K Q8_0',
    },
  ],
  [
    'eleven experts whose matrices need padding',
    { architecture: 'qwen3moe', experts: 11, hidden: 32, intermediate: 9, layers: 3 },
    { q5_k_m: 'F16 Q5_1 Q8_0', q4_k_m: 'F16 Q5_0 Q8_0' },
  ],
  [
    'BERT',
    { ...NARROW, architecture: 'bert', kvHeads: 8 },
    { f16: 'F16', q8_0: 'Q8_0', q4_k_m: 'Q4_K Q5_0 Q6_K Q8_0' },
  ],
  [
    'the layers of a 72B Qwen2',
    { architecture: 'qwen2', hidden: 32, layers: 80, kvHeads: 4 },
    { q4_k_m: 'Q5_0 Q5_1 Q8_0' },
  ],
  ['the layers of a 70B Llama', { hidden: 32, layers: 80 }, { q4_k_m: 'Q5_0 Q5_1 Q8_0' }],
  ['the layers of a 65B Llama', { hidden: 32, layers: 80, kvHeads: 4 }, { q4_k_m: 'Q5_0 Q8_0' }],
];

describe.each(CASES)('%s', (_, options, expected) => {
  let prepared: Promise<{ folder: string; unquantized: string }> | undefined;
  const prepare = async () => {
    const folder = await makeCheckpoint(scratch, options);
    return { folder, unquantized: await convertFolder(folder, UNQUANTIZED) };
  };

  test.each(GGUF_QUANTIZATIONS.filter((each) => expected[each]))(
    "has llama-quantize's bytes at %s",
    async (quantization) => {
      const { folder, unquantized } = await (prepared ??= prepare());
      const theirs = `${folder}-${quantization}.gguf`;
      await promisify(execFile)(tools.llama_quantize, [unquantized, theirs, quantization, '1']);
      const ours = await tensorsOf(await convertFolder(folder, MIXES[quantization]));
      const wanted = await tensorsOf(theirs);
      // Elsewhere ggml's compiler fuses multiplications with additions, and its search for scales may end differently.
      for (const tensor of process.arch === 'x64' ? [] : Object.values(wanted.tensors))
        if (tensor.type.endsWith('_K')) tensor.sha256 = expect.any(String);
      expect(ours).toEqual(wanted);

      const types = new Set(Object.values(ours.tensors).map(({ type }) => type));
      expect([...types].filter((type) => type !== 'F32').sort()).toEqual(expected[quantization]!.split(' '));
    },
  );
});

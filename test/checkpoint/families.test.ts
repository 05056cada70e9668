// What is particular to Gemma, Phi and the mixtures of experts, and needs no Python.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openSource } from '../../adapters/source/open.js';
import { readForFallback } from '../../application/checkpoint/fallback.js';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { UnknownToSlipway } from '../../domain/checkpoint/defect.js';
import { inReadingOrder } from '../../domain/checkpoint/reading-order.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { tensorsOf } from '../support/gguf-tensors.js';
import { convertFolder, disk, OFFLINE, scratchFolder, serve } from './harness.js';

const scratch = scratchFolder();
const inspect = (folder: string) => inspectSource(disk(folder), 'q8_0', OFFLINE);

interface Saved {
  dtype: string;
  shape: number[];
  bytes: Buffer;
}

async function withTensors(options: TinyOptions, edit: (tensors: Map<string, Saved>) => void) {
  const folder = await makeCheckpoint(scratch, options);
  const path = join(folder, 'model.safetensors');
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString('utf8', 8, start));
  const tensors = new Map<string, Saved>();
  for (const name of Object.keys(header)) {
    const { data_offsets, ...rest } = header[name];
    tensors.set(name, { ...rest, bytes: file.subarray(start).subarray(...data_offsets) });
  }
  edit(tensors);
  let end = 0;
  const entries = [...tensors].map(([name, { bytes, ...rest }]) => [
    name,
    { ...rest, data_offsets: [end, (end += bytes.length)] },
  ]);
  const json = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  file.writeBigUInt64LE(BigInt(json.length));
  writeFileSync(path, Buffer.concat([file.subarray(0, 8), json, ...[...tensors.values()].map(({ bytes }) => bytes)]));
  return folder;
}

function widened({ shape, bytes }: Saved): Saved {
  const wide = Buffer.alloc(2 * bytes.length);
  for (let at = 0; at < bytes.length; at += 2) bytes.copy(wide, 2 * at + 2, at, at + 2);
  return { dtype: 'F32', shape, bytes: wide };
}

const convertedTensors = async (folder: string) => tensorsOf(await convertFolder(folder));

describe('experts', () => {
  const options = { architecture: 'qwen3moe', experts: 12 } as const;
  const nameOf = (index: number) => `model.layers.1.mlp.experts.${index}.up_proj.weight`;

  test('of one stack may differ in type and lie anywhere', async () => {
    const mixed = await withTensors(options, (tensors) => {
      for (const name of [11, 0, 4].map(nameOf)) {
        const saved = tensors.get(name)!;
        tensors.delete(name);
        tensors.set(name, widened(saved));
      }
    });
    const converted = await convertedTensors(mixed);
    expect(converted).toEqual(await convertedTensors(await makeCheckpoint(scratch, options)));
    const counted = Object.values((await inspect(mixed)).tensor_types).reduce((sum, count) => sum + count);
    expect(counted).toBe(Object.keys(converted.tensors).length);
  });

  test('are each missed by name', async () => {
    const folder = await withTensors(options, (tensors) => tensors.delete(nameOf(10)));
    await expect(inspect(folder)).rejects.toThrow(`${nameOf(10)}, which config.json implies, is missing`);
  });

  // One layer of Qwen3-30B-A3B in Q8_0.
  const PART = 8 * 2 ** 20;
  const MATRIX = 1_671_168;
  const layerOf = (experts: number[]) =>
    experts.flatMap((index) =>
      [0, 1, 2].map((stack) => ({ position: (128 * stack + index) * MATRIX, length: MATRIX })),
    );
  const numbers = Array.from({ length: 128 }, (_, index) => index);

  function mostOpenParts(order: { position: number; length: number }[]) {
    const filled = new Map<number, number>();
    let most = 0;
    for (const { position, length } of order) {
      for (let at = position; at < position + length; at += 2 ** 15) {
        const part = Math.floor(at / PART);
        filled.set(part, (filled.get(part) ?? 0) + 2 ** 15);
      }
      most = Math.max(most, [...filled.values()].filter((bytes) => bytes < PART).length);
    }
    return most;
  }

  test('that are saved by name are read as they lie', () => {
    const saved = layerOf(numbers.toSorted());
    expect(inReadingOrder(saved, PART)).toEqual(saved);
  });

  test('that are scattered are all read, with few parts open', () => {
    const saved = layerOf(numbers.map((index) => (index * 37) % 128));
    const order = inReadingOrder(saved, PART);
    expect(new Set(order)).toEqual(new Set(saved));
    expect(mostOpenParts(saved)).toBeGreaterThan(70);
    expect(mostOpenParts(order)).toBeLessThan(30);
  });
});

describe('Gemma', () => {
  test('writes its indents as spaces', async () => {
    const post = await serve(await convertFolder(await makeCheckpoint(scratch, { architecture: 'gemma2' })));
    const content = 'a\n\n    sail\t<b>';
    const { tokens } = await post('/tokenize', { content });
    expect(tokens).toContain(8);
    expect(await post('/detokenize', { tokens })).toEqual({ content });
  });

  test('3 may have an image token with no embedding, as the 1B does', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'gemma3' });
    await patchJson(folder, 'tokenizer.json', ({ added_tokens, model }) => ({
      added_tokens: [
        ...added_tokens,
        { id: Object.keys(model.vocab).length, content: '<image_soft_token>', special: true },
      ],
    }));
    expect((await inspect(folder)).converter).toBe('slipway');
  });

  test('2 may keep a copy of its embedding as the output matrix, and nothing else', async () => {
    const options = { architecture: 'gemma2' } as const;
    const copied = await withTensors(options, (tensors) =>
      tensors.set('lm_head.weight', widened(tensors.get('model.embed_tokens.weight')!)),
    );
    expect(await convertedTensors(copied)).toEqual(await convertedTensors(await makeCheckpoint(scratch, options)));
    const untied = await makeCheckpoint(scratch, { ...options, tied: false });
    await expect(convertFolder(untied)).rejects.toThrow(/"lm_head\.weight" differs from "model\.embed_tokens\.weight"/);
    await expect(inspectSource(disk(untied), 'none', OFFLINE)).rejects.toThrow(/lm_head of its own/);
  });
});

describe("llama.cpp's converter", () => {
  const yarn = { rope_type: 'yarn', factor: 4, original_max_position_embeddings: 512, beta_fast: 64 };

  test.each<[TinyOptions['architecture'], string, object]>([
    ['gemma3', 'config.json', { model_type: 'gemma3' }],
    ['gemma3', 'config.json', { rope_scaling: yarn }],
    ['qwen3moe', 'config.json', { rope_scaling: yarn }],
    ['gemma2', 'tokenizer.json', { pre_tokenizer: { type: 'Digits' } }],
    ['phi3', 'tokenizer.json', { added_tokens: [{ id: 9000, content: '<pad>' }] }],
  ])('takes a %s whose %s has %j, and so does vLLM', async (architecture, file, patch) => {
    const folder = await makeCheckpoint(scratch, { architecture });
    await patchJson(folder, file, patch);
    expect((await inspect(folder)).converter).toBe('llama.cpp');
    expect((await inspectSource(disk(folder), 'none', OFFLINE)).converter).toBe('slipway');
  });

  test('is not given an attention scale that only the table keeps', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'gemma2' });
    await patchJson(folder, 'config.json', { query_pre_attn_scalar: 7 });
    await patchJson(folder, 'tokenizer.json', { pre_tokenizer: { type: 'Digits' } });
    await expect(inspect(folder)).rejects.toThrow(/query_pre_attn_scalar to 7/);
  });

  test('may have been what a folder was pinned for, which then still opens unless it changes', async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'gemma2', shards: 2 });
    const source = await openSource(disk(folder), OFFLINE);
    const { sizes } = await readForFallback(source, 'q8_0', new UnknownToSlipway());
    const pinned = await source.pin([...sizes.keys()]);
    const open = () => withModel(pinned, 'q8_0', OFFLINE, ({ inspection }) => Promise.resolve(inspection));
    const now = await inspect(folder);
    expect(now.source.revision).not.toBe(pinned.revision);
    expect((await open()).artifact).toBe(now.artifact);

    await patchJson(folder, 'config.json', { rms_norm_eps: 1e-4 });
    await expect(open()).rejects.toThrow(/has changed since it was inspected/);
  });
});

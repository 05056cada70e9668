import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeTinyCheckpoint } from '../jobs/tiny-checkpoint/index.js';
import { tinyLlama } from '../jobs/tiny-checkpoint/models.js';
import { randomTensors } from '../jobs/tiny-checkpoint/random.js';
import { writeSafetensors } from '../jobs/tiny-checkpoint/safetensors.js';
import { tinyTokenizer, type TinyTokenizer } from '../jobs/tiny-checkpoint/tokenizer.js';
import { patchJson } from '../test/support/checkpoints.js';

const VOCABULARY = 32_000;
const COMMON = { kvHeads: 4, headSize: 64, context: 2048, tied: false, labels: undefined };
export const SIZES = {
  /** TinyLlama's shape. */
  '1.1B': { ...COMMON, layers: 22, hidden: 2048, intermediate: 5632, heads: 32 },
  '106M': { ...COMMON, layers: 9, hidden: 768, intermediate: 2048, heads: 12 },
};

/** Writes a Llama with random BF16 weights in two shards, and returns its folder. */
export async function writeLlama(parent: string, size: keyof typeof SIZES): Promise<string> {
  const folder = join(parent, `llama-${size}`);
  // llama.cpp's converter takes any tokenizer of Llama 2's kind, where it takes a byte-level one only if it knows it.
  await writeTinyCheckpoint(folder, { tokenizer: 'sentencepiece', shards: 2 });
  const tokenizer = fullTokenizer();
  const { config, tensors } = tinyLlama('llama', SIZES[size], tokenizer, 0);
  await writeFile(join(folder, 'tokenizer.json'), JSON.stringify(tokenizer.json));
  await patchJson(folder, 'config.json', { ...config, vocab_size: VOCABULARY });

  const half = Math.floor(tensors.length / 2);
  const weight_map: Record<string, string> = {};
  for (const [index, shard] of [tensors.slice(0, half), tensors.slice(half)].entries()) {
    const file = `model-0000${index + 1}-of-00002.safetensors`;
    for (const { name } of shard) weight_map[name] = file;
    await writeSafetensors(join(folder, file), shard, 'BF16');
  }
  await patchJson(folder, 'model.safetensors.index.json', { weight_map });
  return folder;
}

/** Writes a LoRA adapter for every linear layer of that Llama, as PEFT saves one, and returns its folder. */
export async function writeLora(base: string, size: keyof typeof SIZES, rank: number): Promise<string> {
  const folder = `${base}-lora`;
  const random = randomTensors(1);
  const linear = tinyLlama('llama', SIZES[size], fullTokenizer(), 0).tensors.filter(({ name }) => /_proj\./.test(name));
  const tensors = linear.flatMap(({ name, shape }) => {
    const [rows, columns] = shape as [number, number];
    const module = `base_model.model.${name.replace(/\.weight$/, '')}`;
    // A change that is far larger than Q8_0's rounding, so that a merge that went wrong would show.
    return [
      random(`${module}.lora_A.weight`, [rank, columns], 0, 1 / Math.sqrt(columns)),
      random(`${module}.lora_B.weight`, [rows, rank], 0, 0.5 / Math.sqrt(rank)),
    ];
  });
  const config = {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    base_model_name_or_path: base,
    r: rank,
    lora_alpha: 2 * rank,
    target_modules: [...new Set(linear.map(({ name }) => name.split('.').at(-2)))],
  };
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'adapter_config.json'), JSON.stringify(config));
  await writeSafetensors(join(folder, 'adapter_model.safetensors'), tensors, 'F32');
  return folder;
}

/** The tiny tokenizer, grown to a real one's size with every short run of letters. */
function fullTokenizer(): TinyTokenizer {
  const { json, tokens, words } = tinyTokenizer('sentencepiece');
  const { model } = json as { model: { vocab: Record<string, number>; merges: string[] } };
  const letters = [...'abcdefghijklmnopqrstuvwxyz'];
  const stems = [...letters];
  for (let next = 0; tokens.length < VOCABULARY; next++) {
    const stem = stems[Math.floor(next / letters.length)]!;
    const letter = letters[next % letters.length]!;
    stems.push(stem + letter);
    model.vocab[stem + letter] = tokens.push(stem + letter) - 1;
    // As in a tokenizer made from SentencePiece, each way to cut it in two is a merge.
    for (let cut = 1; cut <= stem.length; cut++) model.merges.push(`${stem.slice(0, cut)} ${stem.slice(cut)}${letter}`);
  }
  return { json, tokens, words };
}

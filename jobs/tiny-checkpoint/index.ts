import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { tinyGpt2, tinyLlama, type TinySize } from './models.js';
import { writeSafetensors, type TinyDtype } from './safetensors.js';
import { CHAT_TEMPLATE, SPECIAL_TOKENS, tinyTokenizer } from './tokenizer.js';

export interface TinyOptions extends Partial<TinySize> {
  architecture?: 'llama' | 'gpt2';
  seed?: number;
  dtype?: TinyDtype;
  shards?: number;
}

/** Writes a Hugging Face checkpoint with random weights, the same for the same options. It babbles English words. */
export async function writeTinyCheckpoint(folder: string, options: TinyOptions = {}): Promise<void> {
  const { architecture = 'llama', seed = 0, shards = 1, hidden = 64 } = options;
  const isLlama = architecture === 'llama';
  const { layers = 2, intermediate = 2 * hidden, heads = 4, kvHeads = 2, context = 2048, tied = !isLlama } = options;
  const dtype = options.dtype ?? (isLlama ? 'BF16' : 'F32');

  const tokenizer = tinyTokenizer();
  const size = { layers, hidden, intermediate, heads, kvHeads, context, tied };
  const { config, tensors } = (isLlama ? tinyLlama : tinyGpt2)(size, tokenizer, seed);
  const [bos, eos] = [0, isLlama ? 2 : 0];
  const writeJson = (name: string, value: object): Promise<void> =>
    writeFile(join(folder, name), `${JSON.stringify(value, null, 2)}\n`);

  await mkdir(folder, { recursive: true });
  await writeJson('config.json', {
    ...config,
    vocab_size: tokenizer.tokens.length,
    bos_token_id: bos,
    eos_token_id: eos,
    torch_dtype: { F32: 'float32', F16: 'float16', BF16: 'bfloat16' }[dtype],
  });
  await writeJson('tokenizer.json', tokenizer.json);
  await writeJson('tokenizer_config.json', {
    tokenizer_class: 'PreTrainedTokenizerFast',
    model_max_length: context,
    bos_token: SPECIAL_TOKENS[bos],
    eos_token: SPECIAL_TOKENS[eos],
    ...(isLlama && { chat_template: CHAT_TEMPLATE }),
  });
  if (shards === 1) return writeSafetensors(join(folder, 'model.safetensors'), tensors, dtype);

  const weightMap: Record<string, string> = {};
  const padded = (n: number): string => String(n).padStart(5, '0');
  for (let shard = 0; shard < shards; shard++) {
    const file = `model-${padded(shard + 1)}-of-${padded(shards)}.safetensors`;
    const held = tensors.filter((_, index) => Math.floor((index * shards) / tensors.length) === shard);
    for (const { name } of held) weightMap[name] = file;
    await writeSafetensors(join(folder, file), held, dtype);
  }
  await writeJson('model.safetensors.index.json', { metadata: {}, weight_map: weightMap });
}

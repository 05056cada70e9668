import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { tinyBert, tinyGpt2, tinyLlama, type TinyModel, type TinySize } from './models.js';
import { writeSafetensors, type TinyDtype } from './safetensors.js';
import { CHAT_TEMPLATE, tinyTokenizer, type TinyTokenizer, type TinyTokenizerKind } from './tokenizer.js';

interface TinyArchitecture {
  make: (size: TinySize, tokenizer: TinyTokenizer, seed: number) => TinyModel;
  tokenizer: TinyTokenizerKind;
  dtype: TinyDtype;
  size?: Partial<TinySize>;
  /** Whether it has a chat template, which ends a turn with a token of its own. */
  chatml: boolean;
}

const ARCHITECTURES = {
  llama: { make: tinyLlama.bind(null, 'llama'), tokenizer: 'gpt2', dtype: 'BF16', chatml: true },
  mistral: {
    make: tinyLlama.bind(null, 'mistral'),
    tokenizer: 'sentencepiece',
    dtype: 'BF16',
    chatml: true,
    size: { headSize: 32 },
  },
  qwen2: { make: tinyLlama.bind(null, 'qwen2'), tokenizer: 'qwen2', dtype: 'BF16', chatml: true },
  qwen3: {
    make: tinyLlama.bind(null, 'qwen3'),
    tokenizer: 'qwen2',
    dtype: 'BF16',
    chatml: true,
    size: { headSize: 32 },
  },
  gemma2: {
    make: tinyLlama.bind(null, 'gemma2'),
    tokenizer: 'gemma',
    dtype: 'BF16',
    chatml: true,
    size: { tied: true },
  },
  gemma3: {
    make: tinyLlama.bind(null, 'gemma3_text'),
    tokenizer: 'gemma',
    dtype: 'BF16',
    chatml: true,
    size: { tied: true },
  },
  phi3: { make: tinyLlama.bind(null, 'phi3'), tokenizer: 'phi3', dtype: 'BF16', chatml: true },
  mixtral: { make: tinyLlama.bind(null, 'mixtral'), tokenizer: 'sentencepiece', dtype: 'BF16', chatml: true },
  qwen3moe: { make: tinyLlama.bind(null, 'qwen3_moe'), tokenizer: 'qwen2', dtype: 'BF16', chatml: true },
  gpt2: { make: tinyGpt2, tokenizer: 'gpt2', dtype: 'F32', chatml: false, size: { tied: true } },
  bert: { make: tinyBert, tokenizer: 'wordpiece', dtype: 'F32', chatml: false, size: { context: 512, labels: 1 } },
} satisfies Record<string, TinyArchitecture>;

export interface TinyOptions extends Partial<TinySize> {
  architecture?: keyof typeof ARCHITECTURES;
  tokenizer?: TinyTokenizerKind;
  seed?: number;
  dtype?: TinyDtype;
  shards?: number;
}

/** Writes a Hugging Face checkpoint with random weights, the same for the same options. It babbles English words. */
export async function writeTinyCheckpoint(folder: string, options: TinyOptions = {}): Promise<void> {
  const usual: TinyArchitecture = ARCHITECTURES[options.architecture ?? 'llama'];
  const { seed = 0, shards = 1, dtype = usual.dtype, tokenizer: kind = usual.tokenizer } = options;
  const { hidden = 64, heads = 4, labels, experts, ...rest } = { ...usual.size, ...options };
  const {
    layers = 2,
    intermediate = 2 * hidden,
    kvHeads = 2,
    headSize = hidden / heads,
    context = 2048,
    tied = false,
  } = rest;

  const tokenizer = tinyTokenizer(kind);
  const size = { layers, hidden, intermediate, heads, kvHeads, headSize, context, tied, labels, experts };
  const { config, tensors } = usual.make(size, tokenizer, seed);
  const roles =
    kind === 'wordpiece'
      ? { pad: 0, unk: 1, cls: 2, sep: 3 }
      : { bos: 0, eos: usual.chatml ? 2 : 0, ...(labels && { pad: 0 }) };
  const eachRole = (entry: (role: string, id: number) => [string, unknown]): object =>
    Object.fromEntries(Object.entries(roles).map(([role, id]: [string, number]) => entry(role, id)));
  const writeJson = (name: string, value: object): Promise<void> =>
    writeFile(join(folder, name), `${JSON.stringify(value, null, 2)}\n`);

  await mkdir(folder, { recursive: true });
  await writeJson('config.json', {
    ...config,
    vocab_size: tokenizer.tokens.length,
    ...eachRole((role, id) => [`${role}_token_id`, id]),
    ...(labels && { id2label: { ...Array.from({ length: labels }, (_, id) => `LABEL_${id}`) } }),
    torch_dtype: { F32: 'float32', F16: 'float16', BF16: 'bfloat16' }[dtype],
  });
  await writeJson('tokenizer.json', tokenizer.json);
  await writeJson('tokenizer_config.json', {
    tokenizer_class: 'PreTrainedTokenizerFast',
    model_max_length: context,
    ...eachRole((role, id) => [`${role}_token`, tokenizer.tokens[id]]),
    ...(usual.chatml && { chat_template: CHAT_TEMPLATE }),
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

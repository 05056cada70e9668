// What can be told of a checkpoint with no table for its architecture.
import { isJsonObject } from '../parsing/json.js';
import type { ModelFacts } from './inspection.js';
import { Defect, quoted, type JsonObject } from './defect.js';
import { isFloatType, type SourceTensor } from './safetensors.js';
import { specialTokensOf, type AddedToken } from './tokenizer/special-tokens.js';
import { parseTokenizerFile } from './tokenizer/file.js';
import { contentOf, namedTokensOf, settingsOf, templateFactsOf, type SmallFiles } from './tokenizer/settings.js';

export function refuseUnlessFloats(tensors: SourceTensor[]): void {
  const odd = tensors.find(({ name, dtype }) => name.endsWith('.weight') && !isFloatType(dtype));
  if (!odd && tensors.some(({ dtype }) => isFloatType(dtype))) return;
  const fault = odd ? `the tensor ${quoted(odd.name)} in ${odd.file} is ${quoted(odd.dtype)}` : 'it has no weights';
  throw new Defect(`${fault}. Save the weights as F32, F16 or BF16.`);
}

export function countUnder(config: JsonObject, ...keys: string[]): number | undefined {
  return keys
    .map((key) => config[key])
    .find((value): value is number => Number.isSafeInteger(value) && Number(value) > 0);
}

/** Gemma 3's configs leave their context out. Bloom and Mamba have none, and 2,048 is what they were trained on. */
export function contextOf(config: JsonObject): number {
  const keys = ['max_position_embeddings', 'n_positions', 'n_ctx', 'max_seq_len', 'max_sequence_length', 'seq_length'];
  return countUnder(config, ...keys, 'model_max_length') ?? (config.model_type === 'gemma3_text' ? 131_072 : 2048);
}

export function shortContextOf(config: JsonObject): number | undefined {
  const rope = config.rope_scaling ?? config.rope_parameters;
  if (!isJsonObject(rope) || !rope.long_factor) return undefined;
  return countUnder({ ...rope, ...config }, 'original_max_position_embeddings');
}

export function windowOf(config: JsonObject): number {
  const types = ['mistral', 'mixtral', 'phi3', 'phimoe', 'starcoder2'];
  const windowed = types.includes(config.model_type as string) || config.use_sliding_window === true;
  return (windowed && countUnder(config, 'sliding_window')) || Infinity;
}

/** As if every layer attended to the whole context, which is too much for sliding windows and hybrids. */
export function cacheBytesOf(config: JsonObject): number | null {
  const layers = countUnder(config, 'num_hidden_layers', 'n_layer', 'n_layers', 'num_layers');
  const heads = countUnder(config, 'num_attention_heads', 'n_head', 'n_heads');
  const hidden = countUnder(config, 'hidden_size', 'n_embd', 'd_model');
  if (!layers || !heads || !hidden) return null;
  const latent = countUnder(config, 'kv_lora_rank');
  if (latent) return 2 * layers * (2 * latent + (countUnder(config, 'qk_rope_head_dim') ?? 0));
  const shared = config.multi_query === true && config.new_decoder_architecture !== true;
  const cached = shared
    ? 1
    : (countUnder(config, 'num_key_value_heads', 'num_kv_heads', 'multi_query_group_num') ?? heads);
  return 4 * layers * cached * (countUnder(config, 'head_dim') ?? Math.ceil(hidden / heads));
}

export function chatFactsOf(
  files: SmallFiles,
): Pick<ModelFacts, 'chat_template' | 'named_tokens' | 'bos_token' | 'eos_token' | 'special_tokens'> {
  const settings = settingsOf(files);
  const tokenizer = files.get('tokenizer.json');
  const added = [
    ...[tokenizer && parseTokenizerFile(tokenizer).json.added_tokens].flat(),
    ...Object.values(isJsonObject(settings.added_tokens_decoder) ? settings.added_tokens_decoder : {}),
    ...[settings.additional_special_tokens].flat().map((token) => ({ content: contentOf(token), special: true })),
  ].filter((token): token is AddedToken => isJsonObject(token) && typeof token.content === 'string');
  const { bos_token = null, eos_token = null } = namedTokensOf(files);
  return { ...templateFactsOf(files), bos_token, eos_token, special_tokens: specialTokensOf(added) };
}

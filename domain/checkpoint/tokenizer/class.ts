// Some of transformers' tokenizer classes take only the vocabulary from tokenizer.json, and bring their own rules.
// This file follows AutoTokenizer of transformers 5.27.
import type { JsonObject } from '../defect.js';
import { QWEN2_PATTERN } from './rules.js';

export interface TokenizerClass {
  /** The tokens that it has where the settings name none. */
  names: Record<string, string>;
  /** What it puts in place of tokenizer.json's own. */
  rules(settings: JsonObject): { normalizer: object | null; pre_tokenizer: object; model: JsonObject };
  kind: 'byte-level' | 'sentencepiece' | 'wordpiece';
}

const END = '<|endoftext|>';
const byteLevel = ({ add_prefix_space }: JsonObject, use_regex: boolean): object => ({
  type: 'ByteLevel',
  add_prefix_space: add_prefix_space === true,
  trim_offsets: true,
  use_regex,
});

const CLASSES = new Map(
  Object.entries<TokenizerClass>({
    LlamaTokenizer: {
      kind: 'sentencepiece',
      names: { bos_token: '<s>', eos_token: '</s>', unk_token: '<unk>' },
      rules: ({ add_prefix_space, legacy }) => ({
        normalizer: null,
        pre_tokenizer: {
          type: 'Metaspace',
          replacement: '▁',
          prepend_scheme: add_prefix_space === false ? 'never' : legacy ? 'always' : 'first',
          split: false,
        },
        model: { ignore_merges: false },
      }),
    },
    GPT2Tokenizer: {
      kind: 'byte-level',
      names: { bos_token: END, eos_token: END, unk_token: END },
      rules: (settings) => ({
        normalizer: null,
        pre_tokenizer: byteLevel(settings, true),
        model: { ignore_merges: false },
      }),
    },
    Qwen2Tokenizer: {
      kind: 'byte-level',
      names: { eos_token: END, unk_token: END, pad_token: END },
      rules: (settings) => ({
        normalizer: { type: 'NFC' },
        pre_tokenizer: {
          type: 'Sequence',
          pretokenizers: [
            { type: 'Split', pattern: { Regex: QWEN2_PATTERN }, behavior: 'Isolated', invert: false },
            byteLevel(settings, false),
          ],
        },
        model: { ignore_merges: false },
      }),
    },
    BertTokenizer: {
      kind: 'wordpiece',
      names: { unk_token: '[UNK]', sep_token: '[SEP]', pad_token: '[PAD]', cls_token: '[CLS]', mask_token: '[MASK]' },
      rules: ({ do_lower_case, strip_accents = null, tokenize_chinese_chars }) => ({
        normalizer: {
          type: 'BertNormalizer',
          clean_text: true,
          handle_chinese_chars: tokenize_chinese_chars !== false,
          strip_accents,
          lowercase: do_lower_case !== false,
        },
        pre_tokenizer: { type: 'BertPreTokenizer' },
        model: {},
      }),
    },
  }),
);

/** By model type: the class where the settings name none. */
const USUAL: [RegExp, string][] = [
  [/^(qwen2|qwen3(?!_5))/, 'Qwen2Tokenizer'],
  [/^(dbrx|gpt2|gptj|jais2|opt|phi|starcoder2)$/, 'GPT2Tokenizer'],
  [/^bert$/, 'BertTokenizer'],
];
/** For these model types tokenizer.json counts as it is, whatever class the settings name. */
const AS_WRITTEN = new RegExp(
  `^(${`arctic beam ernie4_5 ernie4_5_moe flex_olmo glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe gpt_bigcode granite
    granitemoe granitemoehybrid granitemoeshared hyperclovax internlm2 internlm3 iquestcoder jamba kimi_linear llava
    mimo_v2_flash minicpm3 minimax_m2 ministral3 mistral mistral3 mixtral modernbert-decoder nemotron olmo2 olmo3
    olmo_hybrid paddleocr_vl phi3 phimoe qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp stablelm voxtral`.replace(
    /\s+/g,
    '|',
  )})$`,
);

/** Undefined where tokenizer.json counts as it is written. */
export function tokenizerClassOf(config: JsonObject, settings: JsonObject): TokenizerClass | undefined {
  const type = typeof config.model_type === 'string' ? config.model_type : '';
  if (AS_WRITTEN.test(type)) return undefined;
  const named = type === 'qwen2' ? undefined : (settings.tokenizer_class ?? config.tokenizer_class);
  const name = typeof named === 'string' ? named : USUAL.find(([types]) => types.test(type))?.[1];
  return CLASSES.get(name?.replace(/Fast$/, '') ?? '');
}

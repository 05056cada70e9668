import { z } from 'zod';
import { CONVERT_ELSEWHERE, Defect, understood, type JsonObject } from '../defect.js';
import { f32, u32, type Metadata } from '../gguf.js';
import {
  cacheBytesOf,
  dimension,
  eachLayer,
  lastTokenScore,
  layerCount,
  linear,
  type ModelLayout,
  type Rearrangement,
  type TensorRule,
} from './architecture.js';
import { ropeOf, type Rope } from './rope.js';

/** What Llama and its relatives share, beside `decoderBlueprint`. */
export const decoder = { ...lastTokenScore, prefix: 'model.', ignored: /rotary_emb\.inv_freq$/ };

export interface Sizes {
  layers: number;
  hidden: number;
  inner: number;
  heads: number;
  kvHeads: number;
  headSize: number;
}

/** How one relative of Llama differs from the others. */
export interface Variant {
  /** What its config class in transformers takes for a setting that is left out. */
  defaults: Partial<z.input<typeof schema>>;
  biased: { qkv?: boolean; output?: boolean; mlp?: boolean };
  /** llama.cpp's Llama rotates neighbours and knows Llama 3's scaling. Its Qwen rotates halves, as transformers does. */
  rotates: 'neighbours' | 'halves';
  /** Whether each head's query and key are normalized. */
  headNorms?: boolean;
  /** How many tokens attention sees. llama.cpp lets it see all, which is the same in a context no longer than this. */
  window?: number | null;
  /** Each of these stands in for Llama's. */
  rope?(sizes: Sizes): Rope;
  attention?(sizes: Sizes): TensorRule[];
  /** All of a layer that follows attention. */
  feedForward?(sizes: Sizes): TensorRule[];
  /** Beside Llama's. */
  metadata?(sizes: Sizes): Metadata;
}

const schema = z.object({
  vocab_size: dimension,
  hidden_size: dimension,
  intermediate_size: dimension,
  num_hidden_layers: layerCount,
  num_attention_heads: dimension,
  num_key_value_heads: dimension.nullish(),
  head_dim: dimension.nullish(),
  max_position_embeddings: dimension,
  rms_norm_eps: z.number().positive().default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  hidden_act: z.enum(['silu', 'swish']).optional(),
  layer_types: z.array(z.enum(['full_attention', 'sliding_attention'])).nullish(),
  rope_interleaved: z.literal(false).optional(),
  is_causal: z.literal(true).optional(),
});

export function decoderLayout(json: JsonObject, variant: Variant): ModelLayout {
  const { defaults, rotates, window } = variant;
  const config = understood('config.json', schema, { ...defaults, ...json });
  const { hidden_size: hidden, intermediate_size: inner, num_attention_heads: heads } = config;
  const kvHeads = config.num_key_value_heads ?? heads;
  const headSize = config.head_dim ?? Math.floor(hidden / heads);
  if (headSize < 2 || headSize > 4096 || headSize % 2 !== 0 || heads % kvHeads !== 0) {
    throw new Defect(
      `config.json asks for ${heads} heads of size ${headSize} that share ${kvHeads} key-value heads, ` +
        'which cannot work. Use the config that was saved with these weights.',
    );
  }
  const sizes = { layers: config.num_hidden_layers, hidden, inner, heads, kvHeads, headSize };
  const own = variant.metadata?.(sizes);
  const rope = variant.rope?.(sizes) ?? ropeOf(json, headSize);
  if (rope.constants?.['rope_freqs.weight'] && rotates === 'halves') {
    throw new Defect(
      `config.json asks for llama3 rope scaling, which the engine lacks for this architecture. ${CONVERT_ELSEWHERE}`,
    );
  }

  return {
    metadata: {
      vocab_size: u32(config.vocab_size),
      block_count: u32(config.num_hidden_layers),
      embedding_length: u32(hidden),
      feed_forward_length: u32(inner),
      'attention.head_count': u32(heads),
      'attention.head_count_kv': u32(kvHeads),
      'attention.key_length': u32(headSize),
      'attention.value_length': u32(headSize),
      'attention.layer_norm_rms_epsilon': f32(config.rms_norm_eps),
      ...rope.metadata,
      ...own,
    },
    constants: rope.constants,
    contextLength: Math.min(config.max_position_embeddings, window ?? Infinity),
    cacheBytesPerToken: cacheBytesOf(config.num_hidden_layers, kvHeads * headSize),
    tied: config.tie_word_embeddings,
    embedding: ['embed_tokens.weight', 'token_embd.weight', [config.vocab_size, hidden]],
    tensors: [
      ...eachLayer(config.num_hidden_layers, 'layers', [
        ['input_layernorm.weight', 'attn_norm.weight', [hidden]],
        ...(variant.attention?.(sizes) ?? attentionOf(sizes, variant)),
        ...(variant.feedForward?.(sizes) ?? [normBeforeMlp(sizes), ...gatedMlp(sizes, variant.biased.mlp)]),
      ]),
      ['norm.weight', 'output_norm.weight', [hidden]],
    ],
  };
}

function attentionOf(
  { hidden, heads, kvHeads, headSize }: Sizes,
  { biased, rotates, headNorms }: Variant,
): TensorRule[] {
  const rotated: Rearrangement | undefined = rotates === 'neighbours' ? { type: 'interleave', headSize } : undefined;
  const { qkv = false, output = false } = biased;
  const headNorm = (of: string): TensorRule => [`self_attn.${of}_norm.weight`, `attn_${of}_norm.weight`, [headSize]];
  return [
    ...linear('self_attn.q_proj', 'attn_q', [heads * headSize, hidden], qkv, rotated),
    ...linear('self_attn.k_proj', 'attn_k', [kvHeads * headSize, hidden], qkv, rotated),
    ...linear('self_attn.v_proj', 'attn_v', [kvHeads * headSize, hidden], qkv),
    ...linear('self_attn.o_proj', 'attn_output', [hidden, heads * headSize], output),
    ...(headNorms ? [headNorm('q'), headNorm('k')] : []),
  ];
}

export function normBeforeMlp({ hidden }: Sizes): TensorRule {
  return ['post_attention_layernorm.weight', 'ffn_norm.weight', [hidden]];
}

export function gatedMlp({ hidden, inner }: Sizes, biased = false): TensorRule[] {
  return [
    ...linear('mlp.gate_proj', 'ffn_gate', [inner, hidden], biased),
    ...linear('mlp.up_proj', 'ffn_up', [inner, hidden], biased),
    ...linear('mlp.down_proj', 'ffn_down', [hidden, inner], biased),
  ];
}

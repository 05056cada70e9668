import { z } from 'zod';
import { understood } from '../defect.js';
import { f32, u32 } from '../gguf.js';
import {
  cacheBytesOf,
  dimension,
  eachLayer,
  lastTokenScore,
  layerCount,
  layerNorm,
  requireWholeHeads,
  type Architecture,
  type TensorRule,
} from './architecture.js';

// The defaults are those of transformers' GPT2Config.
const schema = z.object({
  vocab_size: dimension,
  n_embd: dimension,
  n_inner: dimension.nullish(),
  n_layer: layerCount,
  n_head: dimension,
  n_positions: dimension.default(1024),
  layer_norm_epsilon: z.number().positive().default(1e-5),
  tie_word_embeddings: z.boolean().default(true),
  // All three are the tanh approximation, which llama.cpp computes.
  activation_function: z.enum(['gelu_new', 'gelu_fast', 'gelu_pytorch_tanh']).optional(),
  scale_attn_weights: z.literal(true).optional(),
  scale_attn_by_inverse_layer_idx: z.literal(false).optional(),
  add_cross_attention: z.literal(false).optional(),
  is_causal: z.literal(true).optional(),
});

export const gpt2: Architecture = {
  name: 'gpt2',
  modelType: 'gpt2',
  classes: { chat: 'GPT2LMHeadModel', classifier: 'GPT2ForSequenceClassification' },
  ...lastTokenScore,
  prefix: 'transformer.',
  ignored: /\.attn\.(masked_)?bias$/,

  layout(json) {
    const config = understood('config.json', schema, json);
    const hidden = config.n_embd;
    const inner = config.n_inner ?? 4 * hidden;
    requireWholeHeads(hidden, config.n_head);
    return {
      metadata: {
        block_count: u32(config.n_layer),
        embedding_length: u32(hidden),
        feed_forward_length: u32(inner),
        'attention.head_count': u32(config.n_head),
        'attention.layer_norm_epsilon': f32(config.layer_norm_epsilon),
      },
      contextLength: config.n_positions,
      cacheBytesPerToken: cacheBytesOf(config.n_layer, hidden),
      tied: config.tie_word_embeddings,
      embedding: ['wte.weight', 'token_embd.weight', [config.vocab_size, hidden]],
      tensors: [
        ['wpe.weight', 'position_embd.weight', [config.n_positions, hidden]],
        ...eachLayer(config.n_layer, 'h', [
          ...layerNorm('ln_1', 'attn_norm', hidden),
          ...conv1d('attn.c_attn', 'attn_qkv', hidden, 3 * hidden),
          ...conv1d('attn.c_proj', 'attn_output', hidden, hidden),
          ...layerNorm('ln_2', 'ffn_norm', hidden),
          ...conv1d('mlp.c_fc', 'ffn_up', hidden, inner),
          ...conv1d('mlp.c_proj', 'ffn_down', inner, hidden),
        ]),
        ...layerNorm('ln_f', 'output_norm', hidden),
      ],
    };
  },
};

/** A linear layer that keeps its matrix as inputs by outputs. */
function conv1d(from: string, to: string, inputs: number, outputs: number): TensorRule[] {
  return [
    [`${from}.weight`, `${to}.weight`, [inputs, outputs], { type: 'transpose' }],
    [`${from}.bias`, `${to}.bias`, [outputs]],
  ];
}

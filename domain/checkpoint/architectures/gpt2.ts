import { z } from 'zod';
import { Defect, understood } from '../defect.js';
import { f32, u32 } from '../gguf.js';
import { dimension, eachLayer, layerCount, type Architecture, type TensorRule } from './architecture.js';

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
});

export const gpt2: Architecture = {
  name: 'gpt2',
  classes: ['GPT2LMHeadModel'],
  prefix: 'transformer.',
  ignored: /\.attn\.(masked_)?bias$/,

  blueprint(json) {
    const config = understood('config.json', schema, json);
    const hidden = config.n_embd;
    const inner = config.n_inner ?? 4 * hidden;
    if (hidden % config.n_head !== 0) {
      throw new Defect(
        'n_head in config.json does not divide n_embd. Use the config that was saved with these weights.',
      );
    }
    return {
      metadata: {
        block_count: u32(config.n_layer),
        embedding_length: u32(hidden),
        feed_forward_length: u32(inner),
        'attention.head_count': u32(config.n_head),
        'attention.layer_norm_epsilon': f32(config.layer_norm_epsilon),
      },
      contextLength: config.n_positions,
      vocabularySize: config.vocab_size,
      tied: config.tie_word_embeddings,
      embedding: ['wte.weight', 'token_embd.weight', [config.vocab_size, hidden]],
      tensors: [
        ['wpe.weight', 'position_embd.weight', [config.n_positions, hidden]],
        ...eachLayer(config.n_layer, 'h', [
          ...norm('ln_1', 'attn_norm', hidden),
          ...conv1d('attn.c_attn', 'attn_qkv', hidden, 3 * hidden),
          ...conv1d('attn.c_proj', 'attn_output', hidden, hidden),
          ...norm('ln_2', 'ffn_norm', hidden),
          ...conv1d('mlp.c_fc', 'ffn_up', hidden, inner),
          ...conv1d('mlp.c_proj', 'ffn_down', inner, hidden),
        ]),
        ...norm('ln_f', 'output_norm', hidden),
      ],
    };
  },
};

function norm(from: string, to: string, size: number): TensorRule[] {
  return ['weight', 'bias'].map((part) => [`${from}.${part}`, `${to}.${part}`, [size]]);
}

/** A linear layer that keeps its matrix as inputs by outputs. */
function conv1d(from: string, to: string, inputs: number, outputs: number): TensorRule[] {
  return [
    [`${from}.weight`, `${to}.weight`, [inputs, outputs], { type: 'transpose' }],
    [`${from}.bias`, `${to}.bias`, [outputs]],
  ];
}

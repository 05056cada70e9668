import { z } from 'zod';
import { Defect, understood } from '../defect.js';
import { f32, u32 } from '../gguf.js';
import {
  dimension,
  eachLayer,
  layerCount,
  type Architecture,
  type Rearrangement,
  type TensorRule,
} from './architecture.js';
import { ropeOf } from './rope.js';

// The defaults are those of transformers' LlamaConfig, which leaves them out of older files.
const schema = z.object({
  vocab_size: dimension,
  hidden_size: dimension,
  intermediate_size: dimension,
  num_hidden_layers: layerCount,
  num_attention_heads: dimension,
  num_key_value_heads: dimension.nullish(),
  head_dim: dimension.nullish(),
  max_position_embeddings: dimension.default(2048),
  rms_norm_eps: z.number().positive().default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  hidden_act: z.enum(['silu', 'swish']).optional(),
  rope_interleaved: z.literal(false).optional(),
});

export const llama: Architecture = {
  name: 'llama',
  classes: ['LlamaForCausalLM'],
  prefix: 'model.',
  ignored: /rotary_emb\.inv_freq$/,

  blueprint(json) {
    const config = understood('config.json', schema, json);
    const { hidden_size: hidden, intermediate_size: inner, num_attention_heads: heads } = config;
    const kvHeads = config.num_key_value_heads ?? heads;
    const headSize = config.head_dim ?? Math.floor(hidden / heads);
    if (headSize < 2 || headSize > 4096 || headSize % 2 !== 0 || heads % kvHeads !== 0) {
      throw new Defect(
        `config.json asks for ${heads} heads of size ${headSize} that share ${kvHeads} key-value heads, ` +
          'which cannot work. Use the config that was saved with these weights.',
      );
    }
    const rope = ropeOf(json, headSize, 10_000);
    const rotated: Rearrangement = { type: 'interleave', headSize };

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
      },
      constants: rope.constants,
      contextLength: config.max_position_embeddings,
      vocabularySize: config.vocab_size,
      tied: config.tie_word_embeddings,
      embedding: ['embed_tokens.weight', 'token_embd.weight', [config.vocab_size, hidden]],
      tensors: [
        ...eachLayer(config.num_hidden_layers, 'layers', [
          ['input_layernorm.weight', 'attn_norm.weight', [hidden]],
          ...linear('self_attn.q_proj', 'attn_q', [heads * headSize, hidden], config.attention_bias, rotated),
          ...linear('self_attn.k_proj', 'attn_k', [kvHeads * headSize, hidden], config.attention_bias, rotated),
          ...linear('self_attn.v_proj', 'attn_v', [kvHeads * headSize, hidden], config.attention_bias),
          ...linear('self_attn.o_proj', 'attn_output', [hidden, heads * headSize], config.attention_bias),
          ['post_attention_layernorm.weight', 'ffn_norm.weight', [hidden]],
          ...linear('mlp.gate_proj', 'ffn_gate', [inner, hidden], config.mlp_bias),
          ...linear('mlp.up_proj', 'ffn_up', [inner, hidden], config.mlp_bias),
          ...linear('mlp.down_proj', 'ffn_down', [hidden, inner], config.mlp_bias),
        ]),
        ['norm.weight', 'output_norm.weight', [hidden]],
      ],
    };
  },
};

function linear(from: string, to: string, shape: [number, number], biased: boolean, how?: Rearrangement): TensorRule[] {
  const weight: TensorRule = [`${from}.weight`, `${to}.weight`, shape, how];
  return biased ? [weight, [`${from}.bias`, `${to}.bias`, [shape[0]], how]] : [weight];
}

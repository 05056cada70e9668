import { z } from 'zod';
import { understood } from '../defect.js';
import { bool, f32, u32 } from '../gguf.js';
import {
  dimension,
  eachLayer,
  layerCount,
  layerNorm,
  linear,
  requireWholeHeads,
  type Architecture,
} from './architecture.js';

// The defaults are those of transformers' BertConfig.
const schema = z.object({
  vocab_size: dimension,
  hidden_size: dimension,
  intermediate_size: dimension,
  num_hidden_layers: layerCount,
  num_attention_heads: dimension,
  max_position_embeddings: dimension.default(512),
  type_vocab_size: dimension.default(2),
  layer_norm_eps: z.number().positive().default(1e-12),
  // llama.cpp computes the tanh form, which is within 0.0005 of the exact `gelu`.
  hidden_act: z.enum(['gelu', 'gelu_new', 'gelu_fast', 'gelu_pytorch_tanh']).optional(),
  position_embedding_type: z.literal('absolute').nullish(),
  is_decoder: z.literal(false).optional(),
  add_cross_attention: z.literal(false).optional(),
});

const SEGMENTS = 'embeddings.token_type_embeddings.weight';

export const bert: Architecture = {
  name: 'bert',
  modelType: 'bert',
  classes: { classifier: 'BertForSequenceClassification' },
  prefix: 'bert.',
  // `cls` is the head of pretraining.
  ignored: /^cls\.|embeddings\.(position|token_type)_ids$/,
  pooling: 'cls',
  head: (hidden, labels) => [
    { name: 'pooler.dense', shape: [hidden, hidden], biased: true, activation: 'tanh' },
    { name: 'classifier', shape: [labels, hidden], biased: true, activation: 'none' },
  ],

  layout(json) {
    const config = understood('config.json', schema, json);
    const { hidden_size: hidden, intermediate_size: inner } = config;
    requireWholeHeads(hidden, config.num_attention_heads);
    return {
      metadata: {
        block_count: u32(config.num_hidden_layers),
        embedding_length: u32(hidden),
        feed_forward_length: u32(inner),
        'attention.head_count': u32(config.num_attention_heads),
        'attention.layer_norm_epsilon': f32(config.layer_norm_eps),
        'attention.causal': bool(false),
      },
      tokenizerMetadata: { token_type_count: u32(config.type_vocab_size) },
      contextLength: config.max_position_embeddings,
      cacheBytesPerToken: 0,
      tied: true,
      segments: config.type_vocab_size > 1 ? SEGMENTS : undefined,
      embedding: ['embeddings.word_embeddings.weight', 'token_embd.weight', [config.vocab_size, hidden]],
      tensors: [
        ['embeddings.position_embeddings.weight', 'position_embd.weight', [config.max_position_embeddings, hidden]],
        [SEGMENTS, 'token_types.weight', [config.type_vocab_size, hidden]],
        ...layerNorm('embeddings.LayerNorm', 'token_embd_norm', hidden),
        ...eachLayer(config.num_hidden_layers, 'encoder.layer', [
          ...linear('attention.self.query', 'attn_q', [hidden, hidden], true),
          ...linear('attention.self.key', 'attn_k', [hidden, hidden], true),
          ...linear('attention.self.value', 'attn_v', [hidden, hidden], true),
          ...linear('attention.output.dense', 'attn_output', [hidden, hidden], true),
          ...layerNorm('attention.output.LayerNorm', 'attn_output_norm', hidden),
          ...linear('intermediate.dense', 'ffn_up', [inner, hidden], true),
          ...linear('output.dense', 'ffn_down', [hidden, inner], true),
          ...layerNorm('output.LayerNorm', 'layer_output_norm', hidden),
        ]),
      ],
    };
  },
};

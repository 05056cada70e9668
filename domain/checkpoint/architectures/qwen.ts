import { z } from 'zod';
import { understood, type JsonObject } from '../defect.js';
import { dimension, layerCount, type Architecture } from './architecture.js';
import { decoder, decoderLayout } from './decoder.js';

const defaults = { max_position_embeddings: 32_768, num_key_value_heads: 32 };

// llama.cpp's Qwen2 has no head size of its own, and its Qwen3 no biases.
const qwen2Schema = z
  .object({ hidden_size: dimension, num_attention_heads: dimension, head_dim: dimension.nullish() })
  .refine(({ head_dim, ...it }) => !head_dim || head_dim * it.num_attention_heads === it.hidden_size, {
    path: ['head_dim'],
  });
const qwen3Schema = z.object({ attention_bias: z.literal(false).optional() });

export const qwen2: Architecture = {
  ...decoder,
  name: 'qwen2',
  modelType: 'qwen2',
  classes: { chat: 'Qwen2ForCausalLM', classifier: 'Qwen2ForSequenceClassification' },

  layout(json) {
    understood('config.json', qwen2Schema, json);
    return decoderLayout(json, { defaults, biased: { qkv: true }, rotates: 'halves', window: windowOf(json) });
  },
};

export const qwen3: Architecture = {
  ...decoder,
  name: 'qwen3',
  modelType: 'qwen3',
  classes: { chat: 'Qwen3ForCausalLM', classifier: 'Qwen3ForSequenceClassification' },

  layout(json) {
    understood('config.json', qwen3Schema, json);
    return decoderLayout(json, {
      defaults: { ...defaults, head_dim: 128 },
      biased: {},
      rotates: 'halves',
      headNorms: true,
      window: windowOf(json),
    });
  },
};

const windowSchema = z.object({
  use_sliding_window: z.boolean().default(false),
  sliding_window: dimension.nullable().default(4096),
  max_window_layers: z.int().default(28),
  num_hidden_layers: layerCount,
  layer_types: z.array(z.string()).nullish(),
});

/** Most Qwen configs name a window that no layer uses. */
function windowOf(json: JsonObject): number | null {
  const config = understood('config.json', windowSchema, json);
  const used = config.layer_types?.includes('sliding_attention') ?? config.max_window_layers < config.num_hidden_layers;
  return config.use_sliding_window && used ? config.sliding_window : null;
}

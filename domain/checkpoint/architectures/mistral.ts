import { z } from 'zod';
import { understood } from '../defect.js';
import { dimension, type Architecture } from './architecture.js';
import { decoder, decoderLayout } from './decoder.js';

// Only an explicit null switches the window off.
const schema = z.object({ sliding_window: dimension.nullable().default(4096) });

export const mistral: Architecture = {
  ...decoder,
  name: 'llama',
  modelType: 'mistral',
  classes: { chat: 'MistralForCausalLM', classifier: 'MistralForSequenceClassification' },

  layout: (json) =>
    decoderLayout(json, {
      defaults: { max_position_embeddings: 131_072, num_key_value_heads: 8 },
      biased: {},
      rotates: 'neighbours',
      window: understood('config.json', schema, json).sliding_window,
    }),
};

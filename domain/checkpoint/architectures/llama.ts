import { z } from 'zod';
import { understood } from '../defect.js';
import type { Architecture } from './architecture.js';
import { decoder, decoderLayout } from './decoder.js';

const schema = z.object({ attention_bias: z.boolean().default(false), mlp_bias: z.boolean().default(false) });

export const llama: Architecture = {
  ...decoder,
  name: 'llama',
  modelType: 'llama',
  classes: { chat: 'LlamaForCausalLM', classifier: 'LlamaForSequenceClassification' },

  layout(json) {
    const { attention_bias, mlp_bias } = understood('config.json', schema, json);
    return decoderLayout(json, {
      defaults: { max_position_embeddings: 2048 },
      biased: { qkv: attention_bias, output: attention_bias, mlp: mlp_bias },
      rotates: 'neighbours',
    });
  },
};

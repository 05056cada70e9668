import { z } from 'zod';
import { choice, numeric, onOrOff } from '../parsing/fields.js';
import { count, share } from '../settings/fields.js';

export const qualityCheckSettings = z
  .preprocess(
    (value) => (typeof (value ?? 'auto') === 'object' ? value : { enabled: value ?? 'auto' }),
    z.strictObject({
      enabled: z
        .union([onOrOff, choice(['auto'])], 'must be auto, on or off')
        .default(true)
        .describe('The same choice as `quality_check` itself, for use beside the other keys.'),
      tokens: count.default(2048).describe('About how many tokens are compared.'),
      max_kl_divergence: numeric(z.number().min(0))
        .default(0.1)
        .describe('The limit on the mean KL divergence from the unquantized model, in nats.'),
      min_top_token_agreement: share
        .default(0.85)
        .describe('The least share of positions at which both models have the same top token.'),
    }),
  )
  .prefault('auto')
  .describe(
    'Verification can measure the damage that quantization did: see [The pipeline](pipeline.md). With `auto`, ' +
      'it does so for quantizations under 8 bits. With `on`, or with any of the keys below, it does so at any ' +
      'size. With `off`, it also leaves out the checks that a model writes coherent text and ends its turn.',
  );

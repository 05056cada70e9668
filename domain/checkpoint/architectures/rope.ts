import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { CONVERT_ELSEWHERE, Defect, quoted, understood, UnknownToSlipway, type JsonObject } from '../defect.js';
import { f32, text, u32 } from '../gguf.js';
import type { ModelLayout } from './architecture.js';

const positive = z.number().positive();
const common = { rope_theta: positive.optional(), partial_rotary_factor: z.literal(1).nullish() };
const settings = z.discriminatedUnion('rope_type', [
  z.strictObject({ ...common, rope_type: z.literal('default') }),
  // It changes nothing until a text is longer than max_position_embeddings, which the context never is.
  z.strictObject({ ...common, rope_type: z.literal('dynamic'), factor: positive }),
  z.strictObject({ ...common, rope_type: z.literal('linear'), factor: positive }),
  z.strictObject({
    ...common,
    rope_type: z.literal('llama3'),
    factor: positive,
    low_freq_factor: positive,
    high_freq_factor: positive,
    original_max_position_embeddings: positive,
  }),
  // The fixed values are transformers' defaults, and the engine's.
  z.strictObject({
    ...common,
    rope_type: z.literal('yarn'),
    factor: z.number().min(1),
    original_max_position_embeddings: z
      .int()
      .min(1)
      .max(2 ** 31),
    beta_fast: z.literal(32).nullish(),
    beta_slow: z.literal(1).nullish(),
    truncate: z.literal(true).optional(),
    attention_factor: z.null().optional(),
  }),
]);
const ROPE_TYPES: string[] = settings.options.map(({ shape }) => shape.rope_type.value);
export const DEFAULT_THETA = 10_000;
type Llama3Scaling = Extract<z.infer<typeof settings>, { rope_type: 'llama3' }>;

export type Rope = Pick<ModelLayout, 'metadata' | 'constants'>;

/** Rotary positions, as transformers 5 writes them (`rope_parameters`) or 4 (`rope_theta` and `rope_scaling`). */
export function ropeOf(config: JsonObject, headSize: number, usualTheta = DEFAULT_THETA): Rope {
  const outer = understood('config.json', z.object(common), config);
  const older = settingsUnder('rope_scaling', config);
  const newer = settingsUnder('rope_parameters', config);
  const thetas = new Set([outer, older, newer].flatMap((place) => place?.rope_theta ?? []));
  const scalings = new Set(
    [older, newer].flatMap((it) => (it ? JSON.stringify({ ...it, rope_theta: undefined }) : [])),
  );
  if (thetas.size > 1 || scalings.size > 1) {
    throw new Defect(
      'config.json has rope_parameters, rope_theta or rope_scaling that contradict each other. ' +
        'Keep only what the model was trained with.',
    );
  }
  const [theta = usualTheta] = thetas;
  const rope = newer ?? older;

  const metadata = { 'rope.dimension_count': u32(headSize), 'rope.freq_base': f32(theta) };
  switch (rope?.rope_type) {
    case 'linear':
      return {
        metadata: { ...metadata, 'rope.scaling.type': text('linear'), 'rope.scaling.factor': f32(rope.factor) },
      };
    case 'yarn':
      return {
        metadata: {
          ...metadata,
          'rope.scaling.type': text('yarn'),
          'rope.scaling.factor': f32(rope.factor),
          'rope.scaling.original_context_length': u32(rope.original_max_position_embeddings),
        },
      };
    case 'llama3':
      return { metadata, constants: { 'rope_freqs.weight': llama3Divisors(rope, theta, headSize) } };
    default:
      return { metadata };
  }
}

function settingsUnder(key: string, config: JsonObject): z.infer<typeof settings> | undefined {
  let value = config[key] ?? undefined;
  if (isJsonObject(value)) {
    const { type = 'default', rope_type = type, ...rest } = value;
    if (typeof rope_type === 'string' && !ROPE_TYPES.includes(rope_type)) {
      throw new UnknownToSlipway(
        `${key} in config.json is of type ${quoted(rope_type)}, and Slipway converts ${ROPE_TYPES.join(', ')}. ` +
          CONVERT_ELSEWHERE,
      );
    }
    value = { rope_type, ...rest };
  }
  return understood('config.json', z.object({ [key]: settings.optional() }), { [key]: value })[key];
}

/** Llama 3.1 slows long waves by `factor`, leaves short ones alone, and blends those between. */
function llama3Divisors(rope: Llama3Scaling, theta: number, headSize: number): Float32Array {
  const { factor, low_freq_factor: low, high_freq_factor: high, original_max_position_embeddings: context } = rope;
  return Float32Array.from({ length: headSize / 2 }, (_, pair) => {
    const turns = context / (2 * Math.PI * theta ** ((2 * pair) / headSize));
    if (turns >= high) return 1;
    if (turns <= low) return factor;
    const blend = (turns - low) / (high - low);
    return 1 / ((1 - blend) / factor + blend);
  });
}

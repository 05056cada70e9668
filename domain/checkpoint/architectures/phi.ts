import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { Defect, understood, type JsonObject } from '../defect.js';
import { f32, u32 } from '../gguf.js';
import { dimension, linear, type Architecture } from './architecture.js';
import { decoder, decoderLayout, normBeforeMlp, type Sizes } from './decoder.js';
import { DEFAULT_THETA, type Rope } from './rope.js';

const positive = z.number().positive();
const schema = z.object({
  max_position_embeddings: dimension.default(4096),
  original_max_position_embeddings: dimension.min(2).default(4096),
  sliding_window: dimension.nullish(),
});

const common = { rope_theta: positive.default(DEFAULT_THETA), partial_rotary_factor: positive.max(1).default(1) };
const ropeSchema = z.discriminatedUnion('rope_type', [
  z.object({ ...common, rope_type: z.literal('default') }),
  z.object({
    ...common,
    // transformers reads the other two as older names of the first.
    rope_type: z.enum(['longrope', 'su', 'yarn']),
    short_factor: z.array(positive),
    long_factor: z.array(positive),
    factor: positive.nullish(),
    attention_factor: positive.nullish(),
  }),
]);

/** Phi-4 has Phi-3's class. */
export const phi3: Architecture = {
  ...decoder,
  name: 'phi3',
  modelType: 'phi3',
  classes: { chat: 'Phi3ForCausalLM', classifier: 'Phi3ForSequenceClassification' },
  lenient: true,

  layout(json) {
    const config = understood('config.json', schema, json);
    return decoderLayout(json, {
      defaults: { max_position_embeddings: config.max_position_embeddings, rms_norm_eps: 1e-5 },
      biased: {},
      rotates: 'halves',
      window: config.sliding_window,
      rope: (sizes) => longRopeOf(json, config, sizes),
      attention({ hidden, heads, kvHeads, headSize }) {
        // llama.cpp's Phi has no head size of its own.
        understood('config.json', z.object({ head_dim: z.literal(hidden / heads) }), { head_dim: headSize });
        return [
          ...linear('self_attn.qkv_proj', 'attn_qkv', [hidden + 2 * kvHeads * headSize, hidden], false),
          ...linear('self_attn.o_proj', 'attn_output', [hidden, hidden], false),
        ];
      },
      feedForward: (sizes) => [
        normBeforeMlp(sizes),
        ...linear('mlp.gate_up_proj', 'ffn_up', [2 * sizes.inner, sizes.hidden], false),
        ...linear('mlp.down_proj', 'ffn_down', [sizes.hidden, sizes.inner], false),
      ],
    });
  },
};

/** Phi may rotate only the start of each head, and divides each frequency by one factor in short texts and another in long. */
function longRopeOf(json: JsonObject, config: z.infer<typeof schema>, { headSize }: Sizes): Rope {
  const { rope_theta, partial_rotary_factor } = json;
  const key = json.rope_scaling ? 'rope_scaling' : 'rope_parameters';
  const saved = isJsonObject(json[key]) ? json[key] : {};
  const settings = { rope_theta, partial_rotary_factor, rope_type: saved.type ?? 'default', ...saved };
  const rope = understood('config.json', z.object({ [key]: ropeSchema }), { [key]: settings })[key]!;

  const rotated = Math.floor(headSize * rope.partial_rotary_factor);
  const lists = rope.rope_type === 'default' ? [] : [rope.short_factor, rope.long_factor];
  if (rotated < 2 || rotated % 2 !== 0 || lists.some(({ length }) => 2 * length !== rotated)) {
    throw new Defect(
      `config.json rotates ${rotated} values of each head, which must be pairs, with a short_factor and a long_factor ` +
        'for each pair if it has those. Use the config that was saved with these weights.',
    );
  }
  const original = config.original_max_position_embeddings;
  const metadata = {
    'rope.dimension_count': u32(rotated),
    'rope.freq_base': f32(rope.rope_theta),
    'rope.scaling.original_context_length': u32(original),
  };
  if (rope.rope_type === 'default') return { metadata };

  const stretch = Math.max(1, rope.factor ?? config.max_position_embeddings / original);
  const attention = rope.attention_factor ?? Math.sqrt(1 + Math.log(stretch) / Math.log(original));
  return {
    metadata: { ...metadata, 'rope.scaling.attn_factor': f32(attention) },
    constants: {
      'rope_factors_long.weight': Float32Array.from(rope.long_factor),
      'rope_factors_short.weight': Float32Array.from(rope.short_factor),
    },
  };
}

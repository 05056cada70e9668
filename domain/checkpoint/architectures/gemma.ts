import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { Defect, orUnknown, understood, type JsonObject } from '../defect.js';
import { f32, i32, u32, type Metadata } from '../gguf.js';
import { dimension, type Architecture, type ModelLayout, type TensorRule } from './architecture.js';
import { decoder, decoderLayout, gatedMlp, type Sizes, type Variant } from './decoder.js';
import { DEFAULT_THETA, ropeOf, type Rope } from './rope.js';

const positive = z.number().positive();
const shared = z.object({
  // llama.cpp computes the tanh form, which is within 0.0005 of the exact `gelu`.
  hidden_activation: z.enum(['gelu_pytorch_tanh', 'gelu', 'gelu_new', 'gelu_fast', 'gelu_python_tanh']).nullish(),
  attention_bias: z.literal(false).optional(),
  use_bidirectional_attention: z.literal(false).nullish(),
  query_pre_attn_scalar: positive.default(256),
  sliding_window: dimension.nullable().default(4096),
  layer_types: z.array(z.string()).nullish(),
});
// llama.cpp's Gemma 2 always caps both, and its Gemma 3 never caps attention.
const gemma2Schema = shared.extend({
  max_position_embeddings: dimension.default(8192),
  attn_logit_softcapping: positive.default(50),
  final_logit_softcapping: positive.default(30),
});
const gemma3Schema = shared.extend({
  attn_logit_softcapping: z.null().optional(),
  final_logit_softcapping: positive.nullish(),
  sliding_window_pattern: dimension.default(6),
});

/** Of both config classes. The larger Gemma 3 models leave out every setting that equals its default. */
const DEFAULTS = {
  hidden_size: 2304,
  intermediate_size: 9216,
  num_hidden_layers: 26,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  tie_word_embeddings: true,
};
const GLOBAL_THETA = 1_000_000;

export const gemma2: Architecture = {
  ...decoder,
  name: 'gemma2',
  modelType: 'gemma2',
  classes: { chat: 'Gemma2ForCausalLM', classifier: 'Gemma2ForSequenceClassification' },
  lenient: true,

  layout(json) {
    const config = understood('config.json', gemma2Schema, json);
    const layout = gemmaLayout(json, {
      defaults: { ...DEFAULTS, vocab_size: 256_000, max_position_embeddings: config.max_position_embeddings },
      rope: ({ headSize }) => orUnknown(() => ropeOf(json, headSize)),
      metadata: (sizes) => ({
        attn_logit_softcapping: f32(config.attn_logit_softcapping),
        final_logit_softcapping: f32(config.final_logit_softcapping),
        ...scaleOf(config, sizes, 46),
        // The engine's Gemma 2 always has a window, so it gets one that hides nothing.
        ...(windowsOf(config, sizes, 2, 2) ?? { 'attention.sliding_window': u32(config.max_position_embeddings) }),
      }),
    });
    return { ...layout, alwaysTied: true };
  },
};

export const gemma3: Architecture = {
  ...decoder,
  name: 'gemma3',
  modelType: 'gemma3_text',
  classes: { chat: 'Gemma3ForCausalLM', classifier: 'Gemma3TextForSequenceClassification' },
  lenient: true,
  ignored: /rotary_emb(_local)?\.inv_freq$|^(model\.)?(vision_tower|vision_model|multi_?modal_projector)\./,
  // transformers 4.52 turned `language_model.model` into `model.language_model`.
  rename: (name) => name.replace(/^(model\.)?language_model\./, ''),

  layout(outer) {
    const json = { ...outer, ...(isJsonObject(outer.text_config) && outer.text_config) };
    const config = understood('config.json', gemma3Schema, json);
    const { final_logit_softcapping: cap } = config;
    return gemmaLayout(json, {
      defaults: { ...DEFAULTS, vocab_size: 262_208, max_position_embeddings: 131_072 },
      headNorms: true,
      rope: ({ headSize }) => twoRopesOf(json, headSize),
      metadata: (sizes) => ({
        final_logit_softcapping: cap ? f32(cap) : undefined,
        ...scaleOf(config, sizes, 62),
        ...windowsOf(config, sizes, config.sliding_window_pattern, 6),
      }),
    });
  },
};

/** The text model in a Gemma 3 that also takes images. */
export const gemma3WithVision: Architecture = {
  ...gemma3,
  modelType: 'gemma3',
  classes: { chat: 'Gemma3ForConditionalGeneration', classifier: 'Gemma3ForSequenceClassification' },

  layout(json) {
    const text = isJsonObject(json.text_config) ? json.text_config : {};
    // This class ties by its own setting, and caps no logits.
    return gemma3.layout({
      ...text,
      tie_word_embeddings: json.tie_word_embeddings !== false,
      final_logit_softcapping: null,
    });
  },
};

function gemmaLayout(json: JsonObject, variant: Omit<Variant, 'biased' | 'rotates'>): ModelLayout {
  const feedForward = (sizes: Sizes): TensorRule[] => [
    ['post_attention_layernorm.weight', 'post_attention_norm.weight', [sizes.hidden]],
    ['pre_feedforward_layernorm.weight', 'ffn_norm.weight', [sizes.hidden]],
    ...gatedMlp(sizes),
    ['post_feedforward_layernorm.weight', 'post_ffw_norm.weight', [sizes.hidden]],
  ];
  // transformers does not read Gemma's `hidden_act`.
  const layout = decoderLayout(
    { ...json, hidden_act: undefined },
    { ...variant, biased: {}, rotates: 'halves', feedForward },
  );
  const tensors = layout.tensors.map(([source, target, shape]): TensorRule => {
    return [source, target, shape, source.endsWith('norm.weight') ? { type: 'plus-one' } : undefined];
  });
  return { ...layout, tensors };
}

/**
 * The engine scales attention by the heads' size, or by the width per head in a model with the 27B's number of layers.
 * Rope's attention factor multiplies both queries and keys, and so can make up any other scale.
 */
function scaleOf(
  { query_pre_attn_scalar: wanted }: z.infer<typeof shared>,
  sizes: Sizes,
  layersOf27B: number,
): Metadata {
  const assumed = sizes.layers === layersOf27B ? Math.floor(sizes.hidden / sizes.heads) : sizes.headSize;
  return assumed === wanted ? {} : { 'rope.scaling.attn_factor': f32((assumed / wanted) ** 0.25) };
}

/** One layer in `period` sees the whole context, and the engine takes that for `usual`. Undefined if all layers do. */
function windowsOf(
  config: z.infer<typeof shared>,
  { layers }: Sizes,
  period: number,
  usual: number,
): Metadata | undefined {
  const allBut = (nth: number): number[] => Array.from({ length: layers }, (_, at) => Number((at + 1) % nth !== 0));
  const windowed = config.layer_types?.map((type) => Number(type === 'sliding_attention')) ?? allBut(period);
  if (windowed.length !== layers) {
    throw new Defect(
      `config.json lists ${windowed.length} layer_types for ${layers} layers. Use the config that was saved with these weights.`,
    );
  }
  if (!windowed.includes(1)) return undefined;
  const { sliding_window } = understood('config.json', z.object({ sliding_window: dimension }), config);
  return {
    'attention.sliding_window': u32(sliding_window),
    'attention.sliding_window_pattern': windowed.join() === allBut(usual).join() ? undefined : i32(windowed),
  };
}

/** The engine scales only the rope of the layers that see the whole context. */
const localRope = z.object({
  rope_local_base_freq: positive.nullish(),
  rope_parameters: z
    .object({
      sliding_attention: z
        .object({ rope_type: z.literal('default').optional(), rope_theta: positive.optional() })
        .nullish(),
    })
    .nullish(),
});
const byLayerType = z.object({
  rope_parameters: z
    .strictObject({ full_attention: z.unknown().optional(), sliding_attention: z.unknown().optional() })
    .nullish(),
});

function twoRopesOf(json: JsonObject, headSize: number): Rope {
  const local = understood('config.json', localRope, json);
  const theta = local.rope_parameters?.sliding_attention?.rope_theta ?? local.rope_local_base_freq ?? DEFAULT_THETA;
  const rope = orUnknown(() => {
    const rope_parameters = understood('config.json', byLayerType, json).rope_parameters?.full_attention;
    return ropeOf({ ...json, rope_parameters }, headSize, GLOBAL_THETA);
  });
  return { ...rope, metadata: { ...rope.metadata, 'rope.freq_base_swa': f32(theta) } };
}

import { z } from 'zod';
import { Defect, orUnknown, understood, UnknownToSlipway, type JsonObject } from '../defect.js';
import { u32 } from '../gguf.js';
import type { SourceTensor } from '../safetensors.js';
import { dimension, type Architecture, type TensorRule } from './architecture.js';
import { decoder, decoderLayout, normBeforeMlp, type Variant } from './decoder.js';
import { ropeOf } from './rope.js';

/** What a family calls its mixture, and an expert's three matrices. */
type Names = Record<'block' | 'gate' | 'up' | 'down', string>;

interface Experts {
  count: number;
  used: number;
  /** Where an expert has a size of its own. */
  inner?: number;
}

/** The engine's limit for a layer, and ours for a model, which is over twice what Qwen3-235B has. */
const MAX_EXPERTS = 1024;
const MAX_IN_ALL = 2 ** 15;

const expertCount = z.int().min(1).max(MAX_EXPERTS);
// transformers takes either name in both families, and version 5 saves the second.
const counts = z.object({ num_experts: expertCount.optional(), num_local_experts: expertCount.optional() });

const MIXTRAL: Names = { block: 'block_sparse_moe', gate: 'w1', up: 'w3', down: 'w2' };
const mixtralSchema = counts.extend({
  num_experts_per_tok: expertCount.default(2),
  sliding_window: dimension.nullish(),
});

export const mixtral: Architecture = {
  ...decoder,
  name: 'llama',
  modelType: 'mixtral',
  classes: { chat: 'MixtralForCausalLM', classifier: 'MixtralForSequenceClassification' },
  lenient: true,
  rename: (name) => name.replace('.mlp.', `.${MIXTRAL.block}.`),
  split: (tensor) => unfused(tensor, MIXTRAL),

  layout(json) {
    const config = understood('config.json', mixtralSchema, json);
    const count = config.num_experts ?? config.num_local_experts ?? 8;
    return decoderLayout(json, {
      defaults: { max_position_embeddings: 131_072, num_key_value_heads: 8, rms_norm_eps: 1e-5 },
      biased: {},
      rotates: 'neighbours',
      window: config.sliding_window,
      ...mixtureOf(json, MIXTRAL, { count, used: config.num_experts_per_tok }, 1_000_000),
    });
  },
};

const QWEN: Names = { block: 'mlp', gate: 'gate_proj', up: 'up_proj', down: 'down_proj' };
const qwenSchema = counts.extend({
  num_experts_per_tok: expertCount.default(8),
  moe_intermediate_size: dimension.default(768),
  use_sliding_window: z.boolean().default(false),
  sliding_window: dimension.nullable().default(4096),
  attention_bias: z.literal(false).optional(),
  // llama.cpp has experts in every layer, and makes the chosen ones' weights add up to one. The default does not.
  norm_topk_prob: z.literal(true),
  decoder_sparse_step: z.literal(1).optional(),
  mlp_only_layers: z.array(z.unknown()).max(0).nullish(),
});

export const qwen3Moe: Architecture = {
  ...decoder,
  name: 'qwen3moe',
  modelType: 'qwen3_moe',
  classes: { chat: 'Qwen3MoeForCausalLM', classifier: 'Qwen3MoeForSequenceClassification' },
  lenient: true,
  split: (tensor) => unfused(tensor, QWEN),

  layout(json) {
    const config = understood('config.json', qwenSchema, json);
    const count = config.num_experts ?? config.num_local_experts ?? 128;
    return decoderLayout(json, {
      defaults: { max_position_embeddings: 32_768, num_key_value_heads: 4, intermediate_size: 6144 },
      biased: {},
      rotates: 'halves',
      headNorms: true,
      window: config.use_sliding_window ? config.sliding_window : null,
      ...mixtureOf(json, QWEN, { count, used: config.num_experts_per_tok, inner: config.moe_intermediate_size }),
    });
  },
};

function mixtureOf(
  json: JsonObject,
  names: Names,
  { count, used, inner }: Experts,
  usualTheta?: number,
): Pick<Variant, 'rope' | 'metadata' | 'feedForward'> {
  if (used > count) {
    throw new Defect(
      `config.json picks ${used} of ${count} experts. Use the config that was saved with these weights.`,
    );
  }
  return {
    rope: ({ headSize }) => orUnknown(() => ropeOf(json, headSize, usualTheta)),
    metadata: () => ({
      expert_count: u32(count),
      expert_used_count: u32(used),
      expert_feed_forward_length: inner ? u32(inner) : undefined,
    }),
    feedForward(sizes) {
      if (sizes.layers * count > MAX_IN_ALL) {
        throw new UnknownToSlipway(
          `config.json has over ${MAX_IN_ALL} experts in all, which is more than Slipway converts.`,
        );
      }
      const wide = [inner ?? sizes.inner, sizes.hidden];
      const stack = (role: 'gate' | 'up' | 'down'): TensorRule[] =>
        Array.from({ length: count }, (_, index) => [
          `${names.block}.experts.${index}.${names[role]}.weight`,
          `ffn_${role}_exps.weight`,
          role === 'down' ? wide.toReversed() : wide,
          { type: 'stack', index, count },
        ]);
      return [
        normBeforeMlp(sizes),
        [`${names.block}.gate.weight`, 'ffn_gate_inp.weight', [count, sizes.hidden]],
        ...stack('gate'),
        ...stack('up'),
        ...stack('down'),
      ];
    },
  };
}

/** transformers 5 holds a layer's experts in two tensors, and a trainer that saves its state writes them so. */
function unfused(tensor: SourceTensor, { gate, up, down }: Names): SourceTensor[] {
  const [, experts, fused] = /^(.*\.experts)\.(gate_up|down)_proj(?:\.weight)?$/.exec(tensor.name) ?? [];
  const roles = fused === 'down' ? [down] : [gate, up];
  const [count = 0, rows = 0, ...rest] = tensor.shape;
  if (!fused || count < 1 || count > MAX_EXPERTS) return [tensor];
  const bytes = (tensor.end - tensor.start) / (count * roles.length);
  return Array.from({ length: count * roles.length }, (_, at) => ({
    ...tensor,
    name: `${experts}.${Math.floor(at / roles.length)}.${roles[at % roles.length]}.weight`,
    shape: [rows / roles.length, ...rest],
    start: tensor.start + at * bytes,
    end: tensor.start + (at + 1) * bytes,
  }));
}

import type { TinyTensor } from './safetensors.js';
import type { TinyTokenizer } from './tokenizer.js';

export interface TinySize {
  layers: number;
  hidden: number;
  intermediate: number;
  heads: number;
  /** Llama only. */
  kvHeads: number;
  context: number;
  /** Whether the embedding is also the output matrix. */
  tied: boolean;
}

export interface TinyModel {
  config: Record<string, unknown>;
  tensors: TinyTensor[];
}

type Adjust = (values: Float32Array) => void;

// Random weights would write invalid UTF-8, which llama-server answers with an error. So both models keep dimension 0
// of their last hidden state large and positive, and the output matrix favours whole words through it.

export function tinyLlama(size: TinySize, tokenizer: TinyTokenizer, seed: number): TinyModel {
  const { layers, hidden, intermediate, heads, kvHeads, context, tied } = size;
  const random = randomTensors(seed);
  const kvWidth = (hidden / heads) * kvHeads;
  const matrix = (name: string, rows: number, columns: number, adjust?: Adjust): TinyTensor =>
    random(`${name}.weight`, [rows, columns], 0, 2 / Math.sqrt(columns), adjust);
  const outputMatrix = (name: string, columns: number): TinyTensor =>
    matrix(name, hidden, columns, (values) => values.fill(0, 0, columns));
  const norm = (name: string, first: number): TinyTensor =>
    random(`${name}.weight`, [hidden], 1, 0.2, (values) => (values[0] = first));
  const embedding = (name: string): TinyTensor =>
    random(`${name}.weight`, [tokenizer.tokens.length, hidden], 0, 0.5, favourWords(tokenizer, hidden));

  const tensors = [embedding('model.embed_tokens')];
  for (let layer = 0; layer < layers; layer++) {
    const at = `model.layers.${layer}`;
    tensors.push(
      norm(`${at}.input_layernorm`, 0),
      matrix(`${at}.self_attn.q_proj`, hidden, hidden),
      matrix(`${at}.self_attn.k_proj`, kvWidth, hidden),
      matrix(`${at}.self_attn.v_proj`, kvWidth, hidden),
      outputMatrix(`${at}.self_attn.o_proj`, hidden),
      norm(`${at}.post_attention_layernorm`, 0),
      matrix(`${at}.mlp.gate_proj`, intermediate, hidden),
      matrix(`${at}.mlp.up_proj`, intermediate, hidden),
      outputMatrix(`${at}.mlp.down_proj`, intermediate),
    );
  }
  tensors.push(norm('model.norm', 4), ...(tied ? [] : [embedding('lm_head')]));

  const config = {
    architectures: ['LlamaForCausalLM'],
    model_type: 'llama',
    hidden_act: 'silu',
    hidden_size: hidden,
    intermediate_size: intermediate,
    num_hidden_layers: layers,
    num_attention_heads: heads,
    num_key_value_heads: kvHeads,
    max_position_embeddings: context,
    rms_norm_eps: 1e-5,
    rope_theta: 50_000,
    tie_word_embeddings: tied,
  };
  return { config, tensors };
}

export function tinyGpt2(size: TinySize, tokenizer: TinyTokenizer, seed: number): TinyModel {
  const { layers, hidden, intermediate, heads, context, tied } = size;
  const random = randomTensors(seed);
  const conv1d = (name: string, inputs: number, outputs: number): TinyTensor[] => [
    random(`${name}.weight`, [inputs, outputs], 0, 2 / Math.sqrt(inputs)),
    random(`${name}.bias`, [outputs], 0, 0.1),
  ];
  const norm = (name: string, firstBias: number): TinyTensor[] => [
    random(`${name}.weight`, [hidden], 1, 0.2, (values) => (values[0] = 0)),
    random(`${name}.bias`, [hidden], 0, 0.1, (values) => (values[0] = firstBias)),
  ];
  const embedding = (name: string): TinyTensor =>
    random(`${name}.weight`, [tokenizer.tokens.length, hidden], 0, 0.5, favourWords(tokenizer, hidden));

  const tensors = [embedding('transformer.wte'), random('transformer.wpe.weight', [context, hidden], 0, 0.5)];
  for (let layer = 0; layer < layers; layer++) {
    const at = `transformer.h.${layer}`;
    tensors.push(
      ...norm(`${at}.ln_1`, 0),
      ...conv1d(`${at}.attn.c_attn`, hidden, 3 * hidden),
      ...conv1d(`${at}.attn.c_proj`, hidden, hidden),
      ...norm(`${at}.ln_2`, 0),
      ...conv1d(`${at}.mlp.c_fc`, hidden, intermediate),
      ...conv1d(`${at}.mlp.c_proj`, intermediate, hidden),
    );
  }
  tensors.push(...norm('transformer.ln_f', 24), ...(tied ? [] : [embedding('lm_head')]));

  const config = {
    architectures: ['GPT2LMHeadModel'],
    model_type: 'gpt2',
    activation_function: 'gelu_new',
    n_embd: hidden,
    n_inner: intermediate,
    n_layer: layers,
    n_head: heads,
    n_positions: context,
    layer_norm_epsilon: 1e-5,
    tie_word_embeddings: tied,
  };
  return { config, tensors };
}

function favourWords({ tokens, words }: TinyTokenizer, hidden: number): Adjust {
  return (values) => tokens.forEach((_, id) => (values[id * hidden] = Math.sqrt(hidden) * (words.has(id) ? 1 : 0.5)));
}

/** Makes tensors that are uniform within `spread` of `mean`, each from its own xorshift stream. */
function randomTensors(seed: number) {
  let made = 0;
  return (name: string, shape: number[], mean: number, spread: number, adjust?: Adjust): TinyTensor => {
    const start = Math.imul(seed + 1, 0x9e3779b1) ^ Math.imul(++made, 0x85ebca6b) || 1;
    const values = (): Float32Array => {
      const result = new Float32Array(shape.reduce((product, size) => product * size));
      for (let i = 0, state = start; i < result.length; i++) {
        state ^= state << 13;
        state ^= state >>> 17;
        state ^= state << 5;
        result[i] = mean + (spread * state) / 2 ** 31;
      }
      adjust?.(result);
      return result;
    };
    return { name, shape, values };
  };
}

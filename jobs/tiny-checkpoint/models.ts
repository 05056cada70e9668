import { randomTensors, type Adjust } from './random.js';
import type { TinyTensor } from './safetensors.js';
import type { TinyTokenizer } from './tokenizer.js';

export interface TinySize {
  layers: number;
  hidden: number;
  intermediate: number;
  heads: number;
  /** For Llama and its relatives. */
  kvHeads: number;
  /** For those of them that have a head size of their own. */
  headSize: number;
  /** For Mixtral and Qwen3-MoE, which have eight if this is left out. */
  experts?: number;
  context: number;
  /** Whether the embedding is also the output matrix. */
  tied: boolean;
  /** Makes it a classifier with this many outputs. One is a reward model. */
  labels: number | undefined;
}

export interface TinyModel {
  config: Record<string, unknown>;
  tensors: TinyTensor[];
}

const RELATIVES = {
  llama: { name: 'Llama', config: {} },
  mistral: { name: 'Mistral', config: { sliding_window: null } },
  qwen2: { name: 'Qwen2', config: { use_sliding_window: false, sliding_window: 32 } },
  qwen3: { name: 'Qwen3', config: {} },
  gemma2: { name: 'Gemma2', config: { sliding_window: 32 } },
  gemma3_text: { name: 'Gemma3', config: { sliding_window: 32, sliding_window_pattern: 2 } },
  phi3: { name: 'Phi3', config: {} },
  mixtral: { name: 'Mixtral', config: { num_experts_per_tok: 2 } },
  qwen3_moe: { name: 'Qwen3Moe', config: { num_experts_per_tok: 2, norm_topk_prob: true } },
};
export type LlamaRelative = keyof typeof RELATIVES;

// Random weights would write invalid UTF-8, which llama-server answers with an error. So the chat models keep dimension 0
// of their last hidden state large and positive, and the output matrix favours whole words through it.

export function tinyLlama(type: LlamaRelative, size: TinySize, tokenizer: TinyTokenizer, seed: number): TinyModel {
  const { layers, hidden, intermediate, heads, kvHeads, headSize, context, tied, labels, experts = 8 } = size;
  const isGemma = type.startsWith('gemma');
  const random = randomTensors(seed);
  const matrix = (name: string, rows: number, columns: number, adjust?: Adjust): TinyTensor =>
    random(`${name}.weight`, [rows, columns], 0, 2 / Math.sqrt(columns), adjust);
  const projection = (name: string, rows: number): TinyTensor[] =>
    type === 'qwen2'
      ? [matrix(name, rows, hidden), random(`${name}.bias`, [rows], 0, 0.5)]
      : [matrix(name, rows, hidden)];
  const headNorms = /^(qwen3|gemma3)/.test(type) ? ['q_norm', 'k_norm'] : [];
  const outputMatrix = (name: string, columns: number): TinyTensor =>
    matrix(name, hidden, columns, (values) => values.fill(0, 0, columns));
  // Gemma adds one to its norms' weights.
  const shift = isGemma ? 1 : 0;
  const norm = (name: string, first: number): TinyTensor =>
    random(`${name}.weight`, [hidden], 1 - shift, 0.2, (values) => (values[0] = first - shift));
  const embedding = (name: string): TinyTensor =>
    random(`${name}.weight`, [tokenizer.tokens.length, hidden], 0, 0.5, favourWords(tokenizer, hidden));

  const gated = (at: string, [gate, up, down] = ['gate_proj', 'up_proj', 'down_proj']): TinyTensor[] => [
    matrix(`${at}.${gate}`, intermediate, hidden),
    matrix(`${at}.${up}`, intermediate, hidden),
    outputMatrix(`${at}.${down}`, intermediate),
  ];
  // By name, as safetensors orders them.
  const numbers = Array.from({ length: experts }, (_, index) => String(index)).sort();
  const mixture = (at: string, names?: [string, string, string]): TinyTensor[] => [
    ...numbers.flatMap((number) => gated(`${at}.experts.${number}`, names)),
    matrix(`${at}.gate`, experts, hidden),
  ];
  const feedForward = (at: string): TinyTensor[] => {
    if (type === 'mixtral') return mixture(`${at}.block_sparse_moe`, ['w1', 'w3', 'w2']);
    if (type === 'qwen3_moe') return mixture(`${at}.mlp`);
    if (type !== 'phi3') return gated(`${at}.mlp`);
    return [
      matrix(`${at}.mlp.gate_up_proj`, 2 * intermediate, hidden),
      outputMatrix(`${at}.mlp.down_proj`, intermediate),
    ];
  };
  const projections = type === 'phi3' ? { qkv: heads + 2 * kvHeads } : { q: heads, k: kvHeads, v: kvHeads };

  const tensors = [embedding('model.embed_tokens')];
  for (let layer = 0; layer < layers; layer++) {
    const at = `model.layers.${layer}`;
    tensors.push(
      norm(`${at}.input_layernorm`, 0),
      ...Object.entries(projections).flatMap(([of, count]) =>
        projection(`${at}.self_attn.${of}_proj`, count * headSize),
      ),
      outputMatrix(`${at}.self_attn.o_proj`, heads * headSize),
      ...headNorms.map((name) => random(`${at}.self_attn.${name}.weight`, [headSize], 1, 0.5)),
      norm(`${at}.post_attention_layernorm`, 0),
      ...feedForward(at),
      ...(isGemma ? ['pre', 'post'] : []).map((when) => norm(`${at}.${when}_feedforward_layernorm`, 0)),
    );
  }
  tensors.push(norm('model.norm', labels ? 0 : 4));
  if (labels) tensors.push(matrix('score', labels, hidden));
  else if (!tied) tensors.push(embedding('lm_head'));

  const config = {
    architectures: [
      RELATIVES[type].name +
        (labels ? `${type === 'gemma3_text' ? 'Text' : ''}ForSequenceClassification` : 'ForCausalLM'),
    ],
    model_type: type,
    ...RELATIVES[type].config,
    ...((type === 'qwen3' || isGemma || heads * headSize !== hidden) && { head_dim: headSize }),
    ...(isGemma ? { query_pre_attn_scalar: headSize } : { hidden_act: 'silu' }),
    ...(type === 'mixtral' && { num_local_experts: experts }),
    ...(type === 'qwen3_moe' && { num_experts: experts, moe_intermediate_size: intermediate }),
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
  const { layers, hidden, intermediate, heads, context, tied, labels } = size;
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
  tensors.push(...norm('transformer.ln_f', labels ? 0 : 24));
  if (labels) tensors.push(random('score.weight', [labels, hidden], 0, 2 / Math.sqrt(hidden)));
  else if (!tied) tensors.push(embedding('lm_head'));

  const config = {
    architectures: [labels ? 'GPT2ForSequenceClassification' : 'GPT2LMHeadModel'],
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

export function tinyBert(size: TinySize, tokenizer: TinyTokenizer, seed: number): TinyModel {
  const { layers, hidden, intermediate, heads, context, labels = 1 } = size;
  const random = randomTensors(seed);
  const linear = (name: string, outputs: number, inputs: number): TinyTensor[] => [
    random(`${name}.weight`, [outputs, inputs], 0, 2 / Math.sqrt(inputs)),
    random(`${name}.bias`, [outputs], 0, 0.1),
  ];
  const norm = (name: string): TinyTensor[] => [
    random(`${name}.LayerNorm.weight`, [hidden], 1, 0.2),
    random(`${name}.LayerNorm.bias`, [hidden], 0, 0.1),
  ];
  const embedding = (name: string, rows: number): TinyTensor =>
    random(`bert.embeddings.${name}_embeddings.weight`, [rows, hidden], 0, 0.5);

  const tensors = [
    embedding('position', context),
    embedding('token_type', 2),
    embedding('word', tokenizer.tokens.length),
  ];
  tensors.push(...norm('bert.embeddings'));
  for (let layer = 0; layer < layers; layer++) {
    const at = `bert.encoder.layer.${layer}`;
    tensors.push(
      ...['query', 'key', 'value'].flatMap((name) => linear(`${at}.attention.self.${name}`, hidden, hidden)),
      ...linear(`${at}.attention.output.dense`, hidden, hidden),
      ...norm(`${at}.attention.output`),
      ...linear(`${at}.intermediate.dense`, intermediate, hidden),
      ...linear(`${at}.output.dense`, hidden, intermediate),
      ...norm(`${at}.output`),
    );
  }
  tensors.push(...linear('bert.pooler.dense', hidden, hidden), ...linear('classifier', labels, hidden));

  const config = {
    architectures: ['BertForSequenceClassification'],
    model_type: 'bert',
    hidden_act: 'gelu',
    hidden_size: hidden,
    intermediate_size: intermediate,
    num_hidden_layers: layers,
    num_attention_heads: heads,
    max_position_embeddings: context,
    type_vocab_size: 2,
    layer_norm_eps: 1e-12,
  };
  return { config, tensors };
}

function favourWords({ tokens, words }: TinyTokenizer, hidden: number): Adjust {
  return (values) => tokens.forEach((_, id) => (values[id * hidden] = Math.sqrt(hidden) * (words.has(id) ? 1 : 0.5)));
}

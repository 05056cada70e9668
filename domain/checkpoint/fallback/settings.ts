// llama.cpp builds each architecture in one way. Its converter passes over a setting that asks for another.
import { Defect, quoted, type JsonObject } from '../defect.js';
import { countUnder } from '../facts.js';

const SILU = ['silu', 'swish', 'swiglu'];
/** The forms of GELU differ by less than quantizing does. */
const GELU = ['gelu', 'gelu_new', 'gelu_fast', 'gelu_pytorch_tanh', 'gelu_python', 'gelu_python_tanh', 'gelu_accurate'];
const ACTIVATION_KEYS = [
  'hidden_act',
  'hidden_activation',
  'mlp_hidden_act',
  'activation',
  'activation_function',
  'activation_fn_name',
  'activation_type',
];

/** By class. The others use SiLU. */
const ACTIVATIONS: [RegExp, string[]][] = [
  [/^(Bloom|CodeShell|FalconFor|RWFor|GPT2|RuGPT3|GPTBigCode|GPTNeoX|Gemma|Grok|MPT|PhiFor|Starcoder2)/, GELU],
  [/^(Arcee|Jais2|Nemotron|PLM|Rwkv7|RWKV7)/, ['relu2', 'sqrelu']],
  [/^Apertus/, ['xielu']],
  [/^SmallThinker/, ['relu']],
];

/** By class: what llama.cpp computes, whatever the config says. */
const FIXED: [RegExp, JsonObject][] = [
  [/^/, { scale_attn_weights: true, scale_attn_by_inverse_layer_idx: false }],
  [/^/, { apply_residual_connection_post_layernorm: false, use_bidirectional_attention: false, is_causal: true }],
  [/^(FalconFor|RWFor)/, { alibi: false, parallel_attn: true }],
  [/^(Qwen2Moe|Olmoe)/, { norm_topk_prob: false }],
  [/^Qwen3(Moe|VLMoe|Next)/, { norm_topk_prob: true }],
  [/^Olmoe/, { clip_qkv: null }],
  [/^SmolLM3/, { no_rope_layer_interval: 4 }],
  [/^Cohere2/, { sliding_window_pattern: 4 }],
  [/^ChatGLM/, { rmsnorm: true, post_layer_norm: true }],
];

/** Every so many layers, one sees the whole context, and the others a window. */
const FULL_ATTENTION_EVERY: [RegExp, number][] = [
  [/^(Gemma2|GptOss)/, 2],
  [/^Cohere2/, 4],
  [/^Gemma3For/, 6],
];

/** `config` is that of the text model. */
export function refuseIgnoredSettings(className: string, config: JsonObject): void {
  const forClass = <T>(table: [RegExp, T][]): T[] =>
    table.flatMap(([classes, it]) => (classes.test(className) ? [it] : []));
  const refuse = (key: string, instead: string): never => {
    throw new Defect(
      `config.json sets ${key} to ${quoted(config[key])}, and llama.cpp runs ${className} with ${instead}, ` +
        'so it would compute another model. Choose a hardware class that runs vLLM.',
    );
  };

  const [activations = SILU] = forClass(ACTIVATIONS);
  for (const key of ACTIVATION_KEYS) {
    const value = config[key];
    if (typeof value === 'string' && !activations.includes(value.toLowerCase())) refuse(key, activations[0]!);
  }
  for (const [key, fixed] of [...forClass(FIXED), scaleOf(className, config)].flatMap(Object.entries)) {
    // Gemma 4 may attend both ways within an image, which leaves text as it is.
    if ((config[key] ?? fixed) !== fixed && config[key] !== 'vision') refuse(key, quoted(fixed));
  }
  const [period] = forClass(FULL_ATTENTION_EVERY);
  const layers: unknown[] = Array.isArray(config.layer_types) ? config.layer_types : [];
  const isOdd = (type: unknown, at: number): boolean => (type === 'full_attention') !== ((at + 1) % period! === 0);
  if (period && config.sliding_window_pattern !== 1 && layers.some(isOdd)) {
    refuse('layer_types', `full attention in one layer of ${period}`);
  }
}

/** llama.cpp scales Gemma's attention by its heads' size, and knows the 27B models' own by their number of layers. */
function scaleOf(className: string, config: JsonObject): JsonObject {
  const largest = /^Gemma2/.test(className) ? 46 : /^Gemma3For/.test(className) ? 62 : undefined;
  if (!largest) return {};
  const hidden = countUnder(config, 'hidden_size');
  const heads = countUnder(config, 'num_attention_heads');
  const size = config.num_hidden_layers === largest && hidden && heads ? hidden / heads : (config.head_dim ?? 256);
  return { query_pre_attn_scalar: size };
}

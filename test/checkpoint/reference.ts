// The models' mathematics in the checkpoint's own layout, sharing no code with the converter.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

type Vector = number[];

const sum = (x: Vector) => x.reduce((a, b) => a + b);
const add = (x: Vector, y: Vector) => x.map((value, i) => value + y[i]!);
const times = (x: Vector, y: Vector) => x.map((value, i) => value * y[i]!);
const range = (length: number) => Array.from({ length }, (_, i) => i);
const row = (matrix: Vector, index: number, width: number) => matrix.slice(index * width, (index + 1) * width);
const linear = (w: Vector, x: Vector) => range(w.length / x.length).map((i) => sum(times(row(w, i, x.length), x)));

function logSoftmax(x: Vector) {
  const top = Math.max(...x);
  const total = Math.log(sum(x.map((value) => Math.exp(value - top))));
  return x.map((value) => value - top - total);
}

/** Of an F32 checkpoint in one file. */
function load(folder: string) {
  const file = readFileSync(join(folder, 'model.safetensors'));
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString('utf8', 8, start));
  const weights: Record<string, Vector> = {};
  for (const name of Object.keys(header)) {
    const [from, to] = header[name].data_offsets;
    weights[name] = range((to - from) / 4).map((i) => file.readFloatLE(start + from + 4 * i));
  }
  return { weights, config: JSON.parse(readFileSync(join(folder, 'config.json'), 'utf8')) };
}

function attend(queries: Vector[], keys: Vector[], values: Vector[], size: number) {
  const share = queries[0]!.length / keys[0]!.length;
  return queries.map((query, position) =>
    range(query.length / size).flatMap((head) => {
      const of = (x: Vector) => row(x, Math.floor(head / share), size);
      const scores = keys
        .slice(0, position + 1)
        .map((key) => sum(times(row(query, head, size), of(key))) / size ** 0.5);
      return logSoftmax(scores)
        .map((score, i) => of(values[i]!).map((value) => value * Math.exp(score)))
        .reduce(add);
    }),
  );
}

/** The next token's log probabilities. `frequency` is the angle by which one position turns a pair. */
export function llamaReference(folder: string, tokens: number[], frequency: (pair: number) => number) {
  const { weights, config } = load(folder);
  const size = config.hidden_size / config.num_attention_heads;
  const half = size / 2;
  const norm = (x: Vector, w: Vector) => {
    const rms = Math.sqrt(sum(times(x, x)) / x.length + Number(config.rms_norm_eps));
    return times(x, w).map((value) => value / rms);
  };
  const rotate = (x: Vector, position: number) =>
    x.map((value, i) => {
      const angle = position * frequency(i % half);
      return value * Math.cos(angle) + (i % size < half ? -x[i + half]! : x[i - half]!) * Math.sin(angle);
    });

  const embedding = weights['model.embed_tokens.weight']!;
  let states = tokens.map((token) => row(embedding, token, config.hidden_size));
  for (const layer of range(config.num_hidden_layers)) {
    const w = (name: string) => weights[`model.layers.${layer}.${name}.weight`]!;
    const project = (name: string) => states.map((x) => linear(w(`self_attn.${name}`), norm(x, w('input_layernorm'))));
    const attended = attend(project('q_proj').map(rotate), project('k_proj').map(rotate), project('v_proj'), size);
    states = states.map((before, i) => {
      const x = add(before, linear(w('self_attn.o_proj'), attended[i]!));
      const normed = norm(x, w('post_attention_layernorm'));
      const gate = linear(w('mlp.gate_proj'), normed).map((value) => value / (1 + Math.exp(-value)));
      return add(x, linear(w('mlp.down_proj'), times(gate, linear(w('mlp.up_proj'), normed))));
    });
  }
  return logSoftmax(
    linear(weights['lm_head.weight'] ?? embedding, norm(states.at(-1)!, weights['model.norm.weight']!)),
  );
}

export function gpt2Reference(folder: string, tokens: number[]) {
  const { weights, config } = load(folder);
  const w = (name: string) => weights[`transformer.${name}`]!;
  const width = config.n_embd;
  const norm = (name: string, x: Vector) => {
    const centred = x.map((value) => value - sum(x) / width);
    const deviation = Math.sqrt(sum(times(centred, centred)) / width + Number(config.layer_norm_epsilon));
    return centred.map((value, i) => (value / deviation) * w(`${name}.weight`)[i]! + w(`${name}.bias`)[i]!);
  };
  const conv1d = (name: string, x: Vector) => {
    const weight = w(`${name}.weight`);
    const bias = w(`${name}.bias`);
    return bias.map((value, j) => value + sum(x.map((input, i) => input * weight[i * bias.length + j]!)));
  };
  const gelu = (x: number) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)));

  let states = tokens.map((token, i) => add(row(w('wte.weight'), token, width), row(w('wpe.weight'), i, width)));
  for (const at of range(config.n_layer).map((layer) => `h.${layer}`)) {
    const joined = states.map((x) => conv1d(`${at}.attn.c_attn`, norm(`${at}.ln_1`, x)));
    const third = (index: number) => joined.map((x) => row(x, index, width));
    const attended = attend(third(0), third(1), third(2), width / config.n_head);
    states = states.map((before, i) => {
      const x = add(before, conv1d(`${at}.attn.c_proj`, attended[i]!));
      return add(x, conv1d(`${at}.mlp.c_proj`, conv1d(`${at}.mlp.c_fc`, norm(`${at}.ln_2`, x)).map(gelu)));
    });
  }
  return logSoftmax(linear(w('wte.weight'), norm('ln_f', states.at(-1)!)));
}

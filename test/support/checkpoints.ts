/* eslint-disable @typescript-eslint/no-explicit-any -- these helpers edit arbitrary JSON */
import { appendFile, mkdir, mkdtemp, readFile, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeTinyCheckpoint, type TinyOptions } from '../../jobs/tiny-checkpoint/index.js';

/** Converts to about 38 MB, which is five parts. The default checkpoint is a single part. */
export const SEVERAL_PARTS: TinyOptions = { hidden: 512, intermediate: 1536, layers: 11 };

/** Writes a checkpoint that works to a new folder under `parent`, and returns the folder. */
export async function makeCheckpoint(parent: string, options: TinyOptions = {}) {
  const folder = await mkdtemp(join(parent, 'checkpoint-'));
  await writeTinyCheckpoint(folder, options);
  return folder;
}

/** Sets top-level keys of a JSON file. `undefined` deletes one. */
export async function patchJson(folder: string, file: string, patch: object | ((json: any) => object)) {
  const json = JSON.parse(await readFile(join(folder, file), 'utf8'));
  const changes = typeof patch === 'function' ? patch(json) : patch;
  await writeFile(join(folder, file), JSON.stringify({ ...json, ...changes }));
}

/** Rewrites the header of `model.safetensors`, and leaves its data as it is. */
export async function editHeader(folder: string, edit: (header: any) => unknown) {
  const path = join(folder, 'model.safetensors');
  const file = await readFile(path);
  const dataStart = 8 + Number(file.readBigUInt64LE());
  const header = JSON.parse(file.toString('utf8', 8, dataStart));
  edit(header);
  const json = Buffer.from(JSON.stringify(header));
  file.writeBigUInt64LE(BigInt(json.length));
  await writeFile(path, [file.subarray(0, 8), json, file.subarray(dataStart)]);
}

const weights = (folder: string) => join(folder, 'model.safetensors');
const config = (patch: object) => (folder: string) => patchJson(folder, 'config.json', patch);
const NORM = 'model.norm.weight';

interface Damage {
  options?: TinyOptions;
  apply: (folder: string) => Promise<unknown>;
  /** What the refusal must say. */
  says: RegExp;
}

export const DAMAGES = {
  'pickle-only': {
    apply: (folder) => Promise.all([rm(weights(folder)), writeFile(join(folder, 'pytorch_model.bin'), 'pickle')]),
    says: /pickle.*pytorch_model\.bin.*safetensors/s,
  },
  'unknown-architecture': {
    apply: config({ architectures: ['WalrusForCausalLM'], model_type: 'walrus' }),
    says: /WalrusForCausalLM.*LlamaForCausalLM/s,
  },
  'custom-code': { apply: config({ auto_map: { AutoModelForCausalLM: 'modeling.Mine' } }), says: /own code/ },
  'already-quantized': { apply: config({ quantization_config: { quant_method: 'gptq' } }), says: /already quantized/ },
  'unknown-rope': { apply: config({ rope_scaling: { type: 'spiral', factor: 2 } }), says: /rope_scaling.*spiral/ },
  'unknown-rope-setting': {
    apply: config({ rope_parameters: { rope_type: 'default', rope_theta: 1e4, mrope_section: [2, 3, 3] } }),
    says: /mrope_section/,
  },
  'unknown-activation': { apply: config({ hidden_act: 'relu' }), says: /hidden_act.*relu/ },
  'unscaled-attention': {
    options: { architecture: 'gpt2' },
    apply: config({ scale_attn_weights: false }),
    says: /scale_attn_weights/,
  },
  'other-model-type': { apply: config({ model_type: 'gemma' }), says: /LlamaForCausalLM.*model_type.*gemma/ },
  'unknown-classifier': {
    options: { labels: 2 },
    apply: config({ architectures: ['GemmaForSequenceClassification'], model_type: 'gemma' }),
    says: /GemmaForSequenceClassification.*BertForSequenceClassification/,
  },
  'headless-encoder': {
    options: { architecture: 'bert' },
    apply: config({ architectures: ['BertModel'] }),
    says: /BertModel.*writes text/,
  },
  'cased-bert': {
    options: { architecture: 'bert' },
    apply: (folder) =>
      patchJson(folder, 'tokenizer.json', ({ normalizer }) => ({ normalizer: { ...normalizer, lowercase: false } })),
    says: /tokenizer\.json keeps capitals.*uncased/,
  },
  'wrong-label-count': {
    options: { labels: 3 },
    apply: config({ id2label: { 0: 'only' } }),
    says: /score\.weight.*\[3, 64\].*\[1, 64\]/,
  },
  'huge-config': {
    apply: (folder) => truncate(join(folder, 'config.json'), 9 * 2 ** 20),
    says: /config\.json is larger than/,
  },
  'no-config': { apply: (folder) => rm(join(folder, 'config.json')), says: /no config\.json/ },
  'garbled-config': { apply: (folder) => writeFile(join(folder, 'config.json'), '{"a'), says: /config\.json.*JSON/ },
  'no-weights': { apply: (folder) => rm(weights(folder)), says: /no model\.safetensors/ },
  'no-tokenizer': { apply: (folder) => rm(join(folder, 'tokenizer.json')), says: /no tokenizer\.json/ },
  'unknown-pre-tokenizer': {
    apply: (folder) => patchJson(folder, 'tokenizer.json', { pre_tokenizer: { type: 'Whitespace' } }),
    says: /tokenizer\.json.*Whitespace/,
  },
  'too-many-tokens': {
    apply: (folder) => patchJson(folder, 'tokenizer.json', { added_tokens: [{ id: 9000, content: '<new>' }] }),
    says: /<new>.*resize_token_embeddings/,
  },
  'cut-off': {
    apply: async (folder) => truncate(weights(folder), (await stat(weights(folder))).size - 100),
    says: /model\.safetensors is cut off/,
  },
  'empty-weights': { apply: (folder) => truncate(weights(folder)), says: /model\.safetensors is cut off/ },
  'lfs-pointer': {
    apply: (folder) => writeFile(weights(folder), 'version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n'),
    says: /model\.safetensors is a Git LFS pointer.*git lfs pull/,
  },
  'missing-shard': {
    options: { shards: 3 },
    apply: (folder) => rm(join(folder, 'model-00002-of-00003.safetensors')),
    says: /model-00002-of-00003\.safetensors.*missing/,
  },
  'index-leaves-repo': {
    options: { shards: 2 },
    apply: (folder) =>
      patchJson(folder, 'model.safetensors.index.json', { weight_map: { [NORM]: '../other.safetensors' } }),
    says: /\.\.\/other\.safetensors.*outside/,
  },
  'wrong-shapes': { apply: config({ intermediate_size: 96 }), says: /gate_proj.*\[128, 64\].*\[96, 64\]/ },
  'missing-tensor': { apply: config({ num_hidden_layers: 3 }), says: /layers\.2\..* is missing/ },
  'extra-tensor': { apply: config({ num_hidden_layers: 1 }), says: /layers\.1\..*no place/ },
  'huge-header': {
    apply: (folder) => writeFile(weights(folder), Buffer.alloc(64, 0x7f)),
    says: /model\.safetensors is not a safetensors file/,
  },
  'lying-size': {
    apply: (folder) => editHeader(folder, (header) => (header[NORM].shape = [6400])),
    says: /model\.safetensors.*model\.norm\.weight.*bytes/,
  },
  'overlapping-tensors': {
    apply: (folder) => editHeader(folder, (header) => (header[NORM].data_offsets = [0, 128])),
    says: /model\.safetensors.*overlap/,
  },
  'offset-past-the-end': {
    apply: (folder) => editHeader(folder, (header) => (header[NORM].data_offsets = [2 ** 50, 2 ** 50 + 128])),
    says: /model\.safetensors is cut off/,
  },
  'stray-bytes': {
    apply: (folder) => appendFile(weights(folder), 'stray'),
    says: /model\.safetensors.*5 bytes belong to no tensor/,
  },
  'integer-weights': {
    apply: (folder) => editHeader(folder, (header) => (header[NORM].dtype = 'I16')),
    says: /model\.norm\.weight.*I16/,
  },
} satisfies Record<string, Damage>;

export async function makeBrokenCheckpoint(parent: string, name: keyof typeof DAMAGES) {
  const damage: Damage = DAMAGES[name];
  const folder = await makeCheckpoint(parent, damage.options);
  await damage.apply(folder);
  return folder;
}

/** Adds the files that sentence-transformers saves. */
export async function asEmbedder(folder: string, pooling: object, { modules = ['Normalize'], settings = {} } = {}) {
  const listed = ['Transformer', 'Pooling', ...modules].map((name, idx) => ({
    idx,
    path: idx === 0 ? '' : `${idx}_${name}`,
    type: `sentence_transformers.models.${name}`,
  }));
  await mkdir(join(folder, '1_Pooling'));
  await writeFile(join(folder, 'modules.json'), JSON.stringify(listed));
  await writeFile(join(folder, '1_Pooling/config.json'), JSON.stringify(pooling));
  await writeFile(join(folder, 'sentence_bert_config.json'), JSON.stringify(settings));
  return folder;
}

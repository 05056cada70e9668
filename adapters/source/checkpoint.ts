import { architectureOf, refuseUnconvertible } from '../../domain/checkpoint/architectures/index.js';
import { Defect, parseJsonObject, quoted, UnknownToSlipway, type JsonObject } from '../../domain/checkpoint/defect.js';
import type { Checkpoint } from '../../domain/checkpoint/plan.js';
import {
  headerEndOf,
  INDEX_FILE,
  parseHeader,
  parseIndex,
  WEIGHTS_FILE,
  type SourceTensor,
} from '../../domain/checkpoint/safetensors.js';
import { parseTokenizerFile } from '../../domain/checkpoint/tokenizer-file.js';
import {
  ADDED_TOKENS_FILE,
  VOCAB_FILE,
  wordPieceTokenizer,
  type WordPieceFiles,
} from '../../domain/checkpoint/wordpiece.js';
import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/manifest.js';
import { readSmallFile, readStart, withReader } from './reading.js';
import type { Source } from './source.js';

/** Most headers fit, so that one request gets them. */
const HEADER_GUESS_BYTES = 2 ** 17;
const SHARDS_AT_ONCE = 8;
/** The largest mixtures of experts have about half as many. */
const MAX_TENSORS = 2 ** 18;
const OLDER_TOKENIZERS = ['tokenizer.model', 'vocab.json'];
const USUAL_PICKLES = ['pytorch_model.bin', 'pytorch_model.bin.index.json'];
const PICKLE = /^(?!training_args|optimizer|scheduler|rng_state|scaler).*\.(bin|pt|pth|ckpt)$/;
export const NO_TOKENIZER =
  'it has no tokenizer.json. Load its tokenizer with AutoTokenizer, and save_pretrained it beside the weights.';

export interface CheckpointFiles {
  checkpoint: Checkpoint;
  /** The size of each file that the conversion reads, by its name, sorted. */
  sizes: Map<string, number>;
}

/** Reads everything but the weights. Files are asked for by name, so nothing else in the source matters. */
export async function readCheckpoint(source: Source): Promise<CheckpointFiles> {
  const files = new Files(source);
  const config = await files.config();
  const { architecture, kind } = architectureOf(config);
  const [tensors, saved, tokenizerConfig, specialTokensMap, generationConfig, template] = await allInOrder([
    files.tensors(),
    files.bytes(TOKENIZER_FILE),
    files.json(TOKENIZER_CONFIG_FILE),
    files.json('special_tokens_map.json'),
    files.json('generation_config.json'),
    files.bytes('chat_template.jinja'),
  ]);
  const isWordPiece = architecture.name === 'bert';
  const tokenizer = saved ?? (isWordPiece && (await files.wordPiece({ config, tokenizerConfig, specialTokensMap })));
  if (!tokenizer) {
    const hasOlderForm = kind === 'chat' && (await existing(source, OLDER_TOKENIZERS)).length > 0;
    throw new (hasOlderForm ? UnknownToSlipway : Defect)(NO_TOKENIZER);
  }
  const chatTemplate = template?.toString('utf8');
  const { sideFiles } = files;
  return {
    checkpoint: {
      config,
      tensors,
      tokenizer: parseTokenizerFile(tokenizer),
      tokenizerConfig,
      specialTokensMap,
      generationConfig,
      chatTemplate,
      sideFiles,
    },
    sizes: files.sortedSizes(),
  };
}

/** The config and the tensors' headers, of any architecture. Damage, pickles and custom code are still refused. */
export async function readConfigAndHeaders(
  source: Source,
): Promise<{ config: JsonObject; tensors: SourceTensor[]; sizes: Map<string, number> }> {
  const files = new Files(source);
  const config = await files.config();
  refuseUnconvertible(config);
  const tensors = await files.tensors();
  // llama.cpp's converter is given no index, and might take either copy.
  if (files.repeated)
    throw new Defect(
      `${files.repeated.file} holds ${quoted(files.repeated.name)}, which the index puts in another shard. Save the checkpoint again.`,
    );
  return { config, tensors, sizes: files.sortedSizes() };
}

/** Reads a source's files, and notes the size of each that it finds. */
export class Files {
  readonly sideFiles = new Map<string, Uint8Array>();
  /** A tensor that a second shard holds too. */
  repeated: SourceTensor | undefined;
  private readonly sizes = new Map<string, number>();

  constructor(private readonly source: Source) {}

  async config(): Promise<JsonObject> {
    const config = await this.json('config.json');
    if (!config) throw await explainMissing(this.source, 'config.json');
    return config;
  }

  async tensors(): Promise<SourceTensor[]> {
    // As transformers does: an index beside the single file is left from an earlier save.
    const single = await this.header(WEIGHTS_FILE);
    if (single) return single;
    const index = await this.json(INDEX_FILE);
    if (!index) throw await explainMissing(this.source, WEIGHTS_FILE);
    const sharded = await readShards(parseIndex(index), (file) => this.header(file));
    if ('tensors' in sharded) {
      this.repeated = sharded.repeated;
      return sharded.tensors;
    }
    throw new Defect(`${sharded.missing}, which ${INDEX_FILE} lists, is missing. Copy or upload every shard.`);
  }

  async json(file: string): Promise<JsonObject | undefined> {
    const bytes = await this.bytes(file);
    return bytes && parseJsonObject(file, bytes);
  }

  async bytes(file: string): Promise<Buffer | undefined> {
    const bytes = await readSmallFile(this.source, file);
    if (bytes) this.sizes.set(file, bytes.length);
    if (bytes && (file === TOKENIZER_FILE || file === TOKENIZER_CONFIG_FILE)) this.sideFiles.set(file, bytes);
    return bytes;
  }

  /** Makes a tokenizer.json from vocab.txt, for the artifact to keep as if the source had it. */
  async wordPiece(settings: Omit<WordPieceFiles, 'vocab' | 'addedTokens'>): Promise<Uint8Array | undefined> {
    const [vocab, addedTokens] = await allInOrder([this.bytes(VOCAB_FILE), this.json(ADDED_TOKENS_FILE)]);
    const tokenizer = vocab && wordPieceTokenizer({ ...settings, vocab, addedTokens });
    if (tokenizer) this.sideFiles.set(TOKENIZER_FILE, tokenizer);
    return tokenizer;
  }

  sortedSizes(): Map<string, number> {
    return new Map([...this.sizes].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  private async header(file: string): Promise<SourceTensor[] | undefined> {
    const tensors = await readHeader(this.source, file);
    if (tensors) this.sizes.set(file, tensors.at(-1)?.end ?? 0);
    return tensors;
  }
}

export function readHeader(source: Source, file: string): Promise<SourceTensor[] | undefined> {
  return withReader(source.open(file, { start: 0, end: HEADER_GUESS_BYTES }), async (reader) => {
    // Enough to know an LFS pointer by, and less than any header.
    const first = await readStart(reader, 24);
    const rest = Buffer.allocUnsafe(Math.max(0, headerEndOf(file, first) - first.length));
    const length = await reader.read(first.length, rest);
    return parseHeader(file, Buffer.concat([first, rest.subarray(0, length)]), reader.size);
  });
}

async function readShards(
  shardOf: Map<string, string>,
  headerOf: (file: string) => Promise<SourceTensor[] | undefined>,
): Promise<{ tensors: SourceTensor[]; repeated?: SourceTensor } | { missing: string }> {
  const files = [...new Set(shardOf.values())].sort();
  const shards: SourceTensor[][] = [];
  let count = 0;
  for (let at = 0; at < files.length; at += SHARDS_AT_ONCE) {
    for (const tensors of await allInOrder(files.slice(at, at + SHARDS_AT_ONCE).map(headerOf))) {
      if (!tensors) return { missing: files[shards.length]! };
      shards.push(tensors);
      if ((count += tensors.length) > MAX_TENSORS) {
        throw new Defect(`the shards in ${INDEX_FILE} claim over ${MAX_TENSORS} tensors. Save the checkpoint again.`);
      }
    }
  }
  // Where two shards hold a tensor, the index says which counts.
  const counts = ({ name, file }: SourceTensor): boolean => (shardOf.get(name) ?? file) === file;
  return { tensors: shards.flat().filter(counts), repeated: shards.flat().find((tensor) => !counts(tensor)) };
}

/** Says what the source is instead of a checkpoint. */
async function explainMissing(source: Source, missing: string): Promise<Defect> {
  const adapter = await readSmallFile(source, 'adapter_config.json');
  if (adapter) {
    const base = parseJsonObject('adapter_config.json', adapter).base_model_name_or_path;
    return new Defect(
      `it holds only an adapter for ${base ? quoted(base) : 'another model'}. ` +
        "Merge it into that model with PEFT's merge_and_unload, and submit the result.",
    );
  }
  const files = (await source.list()) ?? (await existing(source, USUAL_PICKLES));
  const pickle = files.find((file) => PICKLE.test(file) || USUAL_PICKLES.includes(file));
  if (pickle && missing === WEIGHTS_FILE) {
    return new Defect(
      `its weights are only a pickle (${quoted(pickle)}), and loading one can run code. ` +
        'Save them as safetensors with save_pretrained, and submit that.',
    );
  }
  const gguf = files.find((file) => /\.gguf$/i.test(file));
  if (gguf) return new Defect(`it has no ${missing}. To serve ${quoted(gguf)}, submit the path of that file on disk.`);
  return new Defect(
    `it has no ${missing}. Check the name, and the revision if you gave one: Slipway needs a checkpoint as save_pretrained writes it.`,
  );
}

async function existing(source: Source, files: string[]): Promise<string[]> {
  const found = files.map((file) => withReader(source.open(file, { start: 0, end: 1 }), () => Promise.resolve(file)));
  return (await allInOrder(found)).filter((file) => file !== undefined);
}

/** Like `Promise.all`, but leaves nothing running, and which failure it throws does not depend on timing. */
export async function allInOrder<T extends unknown[] | []>(tasks: T): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  for (const result of await Promise.allSettled(tasks)) if (result.status === 'rejected') throw result.reason;
  return Promise.all(tasks);
}

import { ADDED_TOKENS_FILE } from '../../domain/checkpoint/tokenizer/added-tokens.js';
import { ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE } from '../../domain/checkpoint/adapter/files.js';
import { architectureOf, embedderClassOf } from '../../domain/checkpoint/architectures/index.js';
import {
  Defect,
  parseJsonObject,
  quoted,
  refuseLfsPointer,
  UnknownToSlipway,
  type JsonObject,
} from '../../domain/checkpoint/defect.js';
import { readEmbedder, type Embedder } from '../../domain/checkpoint/embedder.js';
import { jsonBytes, mendTokenizer, type Mending } from '../../domain/checkpoint/tokenizer/mend.js';
import type { Checkpoint } from '../../domain/checkpoint/plan.js';
import {
  headerEndOf,
  INDEX_FILE,
  parseHeader,
  parseIndex,
  WEIGHTS_FILE,
  type SourceTensor,
} from '../../domain/checkpoint/safetensors.js';
import { parseTokenizerFile } from '../../domain/checkpoint/tokenizer/file.js';
import {
  chatTemplateOf,
  jsonIn,
  OLDER_TEMPLATE_FILE,
  SPECIAL_TOKENS_FILE,
  TEMPLATE_FILE,
  templateFactsOf,
} from '../../domain/checkpoint/tokenizer/settings.js';
import { VOCAB_FILE } from '../../domain/checkpoint/file-names.js';
import { wordPieceTokenizer } from '../../domain/checkpoint/tokenizer/wordpiece.js';
import { unwrappedConfig, unwrappedTensors } from '../../domain/checkpoint/wrappers.js';
import { Outage } from '../../domain/support/errors.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import { hasFile, readSmallFile, readStart, withReader } from '../../adapters/source/reading.js';
import type { Source } from '../../adapters/source/source.js';

/** Most headers fit, so that one request gets them. */
const HEADER_GUESS_BYTES = 2 ** 17;
const SHARDS_AT_ONCE = 8;
/** The largest mixtures of experts have about half as many. */
const MAX_TENSORS = 2 ** 18;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const OLDER_TOKENIZERS = ['tokenizer.model', 'vocab.json'];
const USUAL_PICKLES = ['pytorch_model.bin', 'pytorch_model.bin.index.json'];
const PICKLE = /^(?!training_args|optimizer|scheduler|rng_state|scaler).*\.(bin|pt|pth|ckpt)$/;
export const GENERATION_FILE = 'generation_config.json';
export const USUAL_FILES = [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE, SPECIAL_TOKENS_FILE, GENERATION_FILE, TEMPLATE_FILE];
export const NO_TOKENIZER =
  'it has no tokenizer.json. Load its tokenizer with AutoTokenizer, and save_pretrained it beside the weights.';

export interface CheckpointFiles {
  checkpoint: Checkpoint;
  /** The size of each file that the conversion reads, by its name, sorted. */
  sizes: Map<string, number>;
  mended: boolean;
}

/** Reads everything but the weights. Files are asked for by name, so nothing else in the source matters. */
export async function readCheckpoint(source: Source): Promise<CheckpointFiles> {
  const files = new Files(source);
  const config = await files.config();
  const embedder = await files.embedder(config);
  const { architecture, kind } = (embedder ? embedderClassOf : architectureOf)(config);
  const [tensors] = await allInOrder([files.tensors(), files.read(USUAL_FILES)]);
  await files.loadTokenizer({ writes: kind === 'chat' }, architecture.name === 'bert');
  const { small } = files;
  const tokenizer = small.get(TOKENIZER_FILE);
  if (!tokenizer) {
    const hasOlderForm = kind === 'chat' && (await existing(source, OLDER_TOKENIZERS)).length > 0;
    throw new (hasOlderForm ? UnknownToSlipway : Defect)(NO_TOKENIZER);
  }
  return {
    checkpoint: {
      config,
      embedder,
      tensors,
      tokenizer: parseTokenizerFile(tokenizer),
      tokenizerConfig: jsonIn(small, TOKENIZER_CONFIG_FILE),
      specialTokensMap: jsonIn(small, SPECIAL_TOKENS_FILE),
      generationConfig: jsonIn(small, GENERATION_FILE),
      template: templateFactsOf(small),
      sideFiles: new Map([...small].filter(([file]) => file === TOKENIZER_FILE || file === TOKENIZER_CONFIG_FILE)),
    },
    sizes: files.sortedSizes(),
    mended: files.mended,
  };
}

/** The source's files, to look for GGUF among. A checkpoint with weights does without a listing that fails. */
export async function listUnlessWeights(source: Source): Promise<string[]> {
  try {
    return (await source.list()) ?? [];
  } catch (error) {
    if (error instanceof Outage && (await existing(source, [WEIGHTS_FILE, INDEX_FILE])).length > 0) return [];
    throw error;
  }
}

/** Reads a source's files as transformers would, and notes the size of each that it finds. */
export class Files {
  /** The small files that have been read, as an artifact is to be made from them. */
  readonly small = new Map<string, Uint8Array>();
  /** Whether a file or a tensor's name is no longer as the source has it. */
  mended = false;
  /** A tensor that a second shard holds too. */
  repeated: SourceTensor | undefined;
  private readonly sizes = new Map<string, number>();
  private readonly asked = new Set<string>();

  constructor(private readonly source: Source) {}

  async config(): Promise<JsonObject> {
    await this.read([CONFIG_FILE]);
    const saved = jsonIn(this.small, CONFIG_FILE);
    if (!saved) throw await explainMissing(this.source, CONFIG_FILE);
    const config = unwrappedConfig(saved);
    if (config !== saved) this.mend(CONFIG_FILE, jsonBytes(config));
    return config;
  }

  /** If sentence-transformers saved it as one. */
  async embedder({ architectures }: JsonObject): Promise<Embedder | undefined> {
    if (String(architectures).endsWith('Classification')) return undefined;
    return readEmbedder((file) => this.bytes(file));
  }

  async tensors(): Promise<SourceTensor[]> {
    const saved = await this.savedTensors();
    const tensors = unwrappedTensors(saved);
    this.mended ||= tensors.some((tensor, index) => tensor !== saved[index]);
    return tensors;
  }

  /** Adds those of these files that there are to `small`. */
  async read(files: string[]): Promise<void> {
    const unread = files.filter((file) => !this.asked.has(file));
    for (const file of unread) this.asked.add(file);
    const contents = await allInOrder(unread.map((file) => this.bytes(file)));
    for (const [index, file] of unread.entries()) {
      const bytes = contents[index];
      if (bytes) refuseLfsPointer(file, bytes);
      if (bytes) this.small.set(file, bytes);
    }
  }

  /** Once the usual files are read: reads the older ones where they count, and settles what they all say. */
  async loadTokenizer(mending: Mending, isWordPiece = false): Promise<void> {
    const { small } = this;
    const tokenizerConfig = jsonIn(small, TOKENIZER_CONFIG_FILE);
    const needsVocab = isWordPiece && !small.has(TOKENIZER_FILE);
    await this.read([
      ...(needsVocab || !tokenizerConfig?.added_tokens_decoder ? [ADDED_TOKENS_FILE] : []),
      ...(chatTemplateOf(small) ? [] : [OLDER_TEMPLATE_FILE]),
    ]);
    for (const [file, bytes] of mendTokenizer(small, mending)) this.mend(file, bytes);

    const vocab = needsVocab && (await this.bytes(VOCAB_FILE));
    if (!vocab) return;
    const [config = {}, specialTokensMap, addedTokens] = [CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE].map(
      (file) => jsonIn(small, file),
    );
    small.set(TOKENIZER_FILE, wordPieceTokenizer({ vocab, config, tokenizerConfig, specialTokensMap, addedTokens }));
  }

  /** For files that Python will read, which takes no byte order mark before JSON. Damaged JSON is refused. */
  plainJson(): void {
    for (const [file, bytes] of this.small) {
      if (!file.endsWith('.json')) continue;
      parseJsonObject(file, bytes);
      if (BYTE_ORDER_MARK.equals(bytes.subarray(0, 3))) this.mend(file, bytes.subarray(3));
    }
  }

  async header(file: string): Promise<SourceTensor[] | undefined> {
    const tensors = await readHeader(this.source, file);
    if (tensors) this.sizes.set(file, tensors.at(-1)?.end ?? 0);
    return tensors;
  }

  sortedSizes(): Map<string, number> {
    return new Map([...this.sizes].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  private mend(file: string, bytes: Uint8Array): void {
    this.small.set(file, bytes);
    this.mended = true;
  }

  private async savedTensors(): Promise<SourceTensor[]> {
    // As transformers does: an index beside the single file is left from an earlier save.
    const single = await this.header(WEIGHTS_FILE);
    if (single) return single;
    const index = await this.bytes(INDEX_FILE);
    if (!index) throw await explainMissing(this.source, WEIGHTS_FILE);
    const sharded = await readShards(parseIndex(parseJsonObject(INDEX_FILE, index)), (file) => this.header(file));
    if ('tensors' in sharded) {
      this.repeated = sharded.repeated;
      return sharded.tensors;
    }
    throw new Defect(`${sharded.missing}, which ${INDEX_FILE} lists, is missing. Copy or upload every shard.`);
  }

  private async bytes(file: string): Promise<Buffer | undefined> {
    const bytes = await readSmallFile(this.source, file);
    if (bytes) this.sizes.set(file, bytes.length);
    return bytes;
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
  const files = (await source.list()) ?? (await existing(source, USUAL_PICKLES));
  if (files.includes(ADAPTER_WEIGHTS_FILE) && !files.includes(ADAPTER_CONFIG_FILE)) {
    return new Defect(`it has ${ADAPTER_WEIGHTS_FILE} but no ${ADAPTER_CONFIG_FILE}. Copy that from the trainer too.`);
  }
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

export async function existing(source: Source, files: string[]): Promise<string[]> {
  const found = await allInOrder(files.map((file) => hasFile(source, file)));
  return files.filter((_, index) => found[index]);
}

/** Like `Promise.all`, but leaves nothing running, and which failure it throws does not depend on timing. */
export async function allInOrder<T extends unknown[] | []>(tasks: T): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  for (const result of await Promise.allSettled(tasks)) if (result.status === 'rejected') throw result.reason;
  return Promise.all(tasks);
}

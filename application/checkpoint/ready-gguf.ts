import { GGMLFileQuantizationType, gguf, type GGUFParseOutput } from '@huggingface/gguf';
import { Defect, quoted, refuseLfsPointer } from '../../domain/checkpoint/defect.js';
import { countOf, cutOff } from '../../domain/checkpoint/safetensors.js';
import { joinPieces, piecesOf, wholeCopy, type GgufCopy, type Piece } from '../../domain/checkpoint/gguf-pieces.js';
import { tensorBytesOf } from '../../domain/checkpoint/gguf-sizes.js';
import { specialTokensIn } from '../../domain/checkpoint/tokenizer/vocabulary.js';
import { messageOf } from '../../domain/support/errors.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { readStart, withReader } from '../../adapters/source/reading.js';
import type { FileReader, Source } from '../../adapters/source/source.js';

/** What the parser asks for at a time. */
const HEADER_STEP_BYTES = 2e6;
/** Where the parser stops. The headers of a split model's pieces share it. */
const MAX_HEADER_BYTES = 50e6;
const MAX_LAYERS = 4096;
const USUAL_ALIGNMENT = 32;

interface GgufFile {
  parsed: GGUFParseOutput;
  metadata: Record<string, unknown>;
  size: number;
  parameters: number;
  /** Where the last tensor ends. Undefined if a tensor's type is unknown. */
  end: number | undefined;
}

/**
 * What a GGUF file, or the split model of which it is a piece, says of itself, and how to copy it into one file.
 * Whether the engine knows its architecture is for the engine to say.
 */
export async function readReadyGguf(source: Source, file: string): Promise<{ facts: ModelFacts; copy: GgufCopy }> {
  const read = await withGguf(source, file, (given) => Promise.resolve(given));
  if (!read) throw new Defect(`${quoted(file)} is listed, but cannot be had. Copy or upload it again.`);
  if (Number(read.metadata['split.count'] ?? 1) <= 1)
    return { facts: factsOf(file, read), copy: wholeCopy(file, read.size) };

  const names = piecesOf(file);
  if (!names) {
    throw new Defect(
      `${file} is one piece of a split model, and its name does not lead to the others. ` +
        'Give the pieces the names that they were made with, such as model-00001-of-00003.gguf.',
    );
  }
  const pieces: Piece[] = [];
  let metadata: GgufFile['metadata'] | undefined;
  let parameters = 0;
  let room = MAX_HEADER_BYTES;
  for (const name of names) {
    const piece = await withGguf(source, name, (each, reader) => {
      metadata ??= each.metadata;
      parameters += each.parameters;
      if ((room -= Number(each.parsed.tensorDataOffset)) < 0)
        throw unusable(name, "the pieces' headers are over 50 MB");
      return readPiece(name, each, reader);
    });
    if (!piece) throw new Defect(`${name}, a piece of the split model, is missing. Copy or upload every piece.`);
    pieces.push(piece);
  }
  const copy = joinPieces(pieces);
  return { facts: factsOf(names[0]!, { metadata: metadata!, parameters }), copy };
}

/** Undefined if there is no such file. */
function withGguf<T>(
  source: Source,
  file: string,
  use: (read: GgufFile, reader: FileReader) => Promise<T>,
): Promise<T | undefined> {
  return withReader(source.open(file, { start: 0, end: HEADER_STEP_BYTES }), async (reader) => {
    refuseLfsPointer(file, await readStart(reader, 24));
    const parsed = await parseHeader(file, reader);
    const { size } = reader;
    if (size === undefined) throw new Defect(`the server does not tell the size of ${file}. Submit a copy on disk.`);
    let parameters = 0;
    let end = parsed.tensorInfoByteRange[1];
    let isExact = true;
    for (const { shape, dtype, offset } of parsed.tensorInfos) {
      const count = countOf(shape.map(Number));
      const bytes = tensorBytesOf(dtype, count);
      parameters += count;
      isExact &&= bytes !== undefined;
      // No type takes less than a bit a weight.
      end = Math.max(end, Number(parsed.tensorDataOffset + offset) + (bytes ?? count / 8));
    }
    if (size < end) throw cutOff(file);
    const metadata = parsed.metadata as unknown as GgufFile['metadata'];
    return use({ parsed, metadata, size, parameters, end: isExact ? end : undefined }, reader);
  });
}

async function readPiece(file: string, { parsed, metadata, size, end }: GgufFile, reader: FileReader): Promise<Piece> {
  if (!parsed.littleEndian || metadata.version === 1) throw unusable(file, 'it is big-endian or of version 1');
  const alignment = Number(metadata['general.alignment'] ?? USUAL_ALIGNMENT);
  const header = await readStart(reader, Number(parsed.tensorDataOffset));
  const [index, pieces, tensors] = ['no', 'count', 'tensors.count'].map((key) => Number(metadata[`split.${key}`]));
  return {
    file,
    size,
    header,
    says: { index: index!, pieces: pieces!, tensors: tensors! },
    tensors: parsed.tensorInfos.map(({ name }) => name),
    table: parsed.tensorInfoByteRange,
    alignment,
    // A piece with no tensors need not pad its header.
    fullSize: parsed.tensorInfos.length > 0 ? Math.ceil((end ?? size) / alignment) * alignment : header.length,
  };
}

function factsOf(file: string, { metadata, parameters }: Pick<GgufFile, 'metadata' | 'parameters'>): ModelFacts {
  const textOf = (value: unknown): string | null => (typeof value === 'string' ? value : null);
  const architecture = textOf(metadata['general.architecture']) ?? '';
  const own = (key: string): unknown => metadata[`${architecture}.${key}`];

  if ((metadata['general.type'] ?? 'model') !== 'model') {
    throw new Defect(`${file} is of type ${quoted(metadata['general.type'])}. Submit a whole language model.`);
  }
  if (own('attention.causal') === false) {
    throw new Defect(`${file} is an encoder, and cannot write text. To score with it, submit its safetensors.`);
  }
  const context = Number(own('context_length'));
  if (!/^[\w.-]{1,64}$/.test(architecture) || !Number.isSafeInteger(context) || context < 1 || parameters === 0) {
    throw unusable(file, 'it lacks an architecture, a context length or tensors');
  }
  const tokens = metadata['tokenizer.ggml.tokens'] as unknown[] | undefined;
  const tokenFor = (role: string): string | null =>
    textOf(tokens?.[Number(metadata[`tokenizer.ggml.${role}_token_id`])]);
  // YaRN has an original length too, but always names its type.
  const hasLongRope = (own('rope.scaling.type') ?? 'longrope') === 'longrope';
  return {
    kind: 'chat',
    architecture,
    num_parameters: parameters,
    context_length: context,
    short_context: hasLongRope ? Number(own('rope.scaling.original_context_length')) || undefined : undefined,
    quantization: GGMLFileQuantizationType[Number(metadata['general.file_type'])]?.toLowerCase() ?? 'unknown',
    chat_template: textOf(metadata['tokenizer.chat_template']),
    bos_token: tokenFor('bos'),
    eos_token: tokenFor('eos'),
    special_tokens: specialTokensIn(tokens ?? [], (metadata['tokenizer.ggml.token_type'] ?? []) as unknown[]),
    cache_bytes_per_token: cacheBytesOf(own),
    scoring: null,
  };
}

/** The parser reads only by HTTP ranges, so it is given a `fetch` that answers from the reader. */
export async function parseHeader(file: string, reader: Pick<FileReader, 'read'>): Promise<GGUFParseOutput> {
  let readFailure: Error | undefined;
  const fetch: typeof globalThis.fetch = async (_, request) => {
    const [first = 0, last = 0] = new Headers(request?.headers).get('range')!.match(/\d+/g)!.map(Number);
    const bytes = Buffer.allocUnsafe(last + 1 - first);
    const length = await reader.read(first, bytes).catch((error: Error) => Promise.reject((readFailure = error)));
    return new Response(bytes.subarray(0, length), { status: 206 });
  };
  return gguf('http://gguf.invalid/', { fetch }).catch((error: unknown) => {
    throw readFailure ?? unusable(file, messageOf(error));
  });
}

/** Head counts are one number, or one for each layer. */
function cacheBytesOf(own: (key: string) => unknown): number | null {
  const layers = Number(own('block_count'));
  if (!(layers <= MAX_LAYERS)) return null;
  const inLayer = (value: unknown, layer: number): number => Number(Array.isArray(value) ? value[layer] : value);
  let bytes = 0;
  for (let layer = 0; layer < layers; layer++) {
    const heads = inLayer(own('attention.head_count'), layer);
    const cached = inLayer(own('attention.head_count_kv') ?? heads, layer);
    const usual = Number(own('embedding_length')) / heads;
    const width = Number(own('attention.key_length') ?? usual) + Number(own('attention.value_length') ?? usual);
    if (cached !== 0) bytes += 2 * cached * width;
  }
  return Number.isSafeInteger(bytes) && bytes >= 0 ? bytes : null;
}

function unusable(file: string, why: string): Defect {
  return new Defect(`${file} is not a usable GGUF file (${why}). Convert or download it again.`);
}

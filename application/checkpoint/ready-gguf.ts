import { GGMLFileQuantizationType, gguf, type GGUFParseOutput } from '@huggingface/gguf';
import { Defect, quoted, refuseLfsPointer } from '../../domain/checkpoint/defect.js';
import { countOf, cutOff } from '../../domain/checkpoint/safetensors.js';
import { TENSOR_TYPES } from '../../domain/checkpoint/tensor-types.js';
import { specialTokensIn } from '../../domain/checkpoint/tokenizer/vocabulary.js';
import { messageOf } from '../../domain/support/errors.js';
import type { ModelFacts } from '../../domain/checkpoint/inspection.js';
import { readStart, withReader } from '../../adapters/source/reading.js';
import type { FileReader, Source } from '../../adapters/source/source.js';

/** What the parser asks for at a time. It stops at 50 MB. */
const HEADER_STEP_BYTES = 2e6;
const MAX_LAYERS = 4096;

/** What a GGUF file says of itself. Whether the engine knows its architecture is for the engine to say. */
export async function readReadyGguf(source: Source, file: string): Promise<{ facts: ModelFacts; size: number }> {
  const header = await withReader(source.open(file, { start: 0, end: HEADER_STEP_BYTES }), async (reader) => {
    refuseLfsPointer(file, await readStart(reader, 24));
    return { parsed: await parseHeader(file, reader), size: reader.size };
  });
  if (!header) throw new Defect(`${quoted(file)} is listed, but cannot be had. Copy or upload it again.`);
  const { parsed, size } = header;
  if (size === undefined) throw new Defect(`the server does not tell the size of ${file}. Submit a copy on disk.`);
  const metadata = parsed.metadata as unknown as Record<string, unknown>;
  const textOf = (value: unknown): string | null => (typeof value === 'string' ? value : null);
  const architecture = textOf(metadata['general.architecture']) ?? '';
  const own = (key: string): unknown => metadata[`${architecture}.${key}`];

  if (Number(metadata['split.count'] ?? 1) > 1) {
    throw new Defect(`${file} is one piece of a split model. Join the pieces with \`llama-gguf-split --merge\`.`);
  }
  if ((metadata['general.type'] ?? 'model') !== 'model') {
    throw new Defect(`${file} is of type ${quoted(metadata['general.type'])}. Submit a whole language model.`);
  }
  if (own('attention.causal') === false) {
    throw new Defect(`${file} is an encoder, and cannot write text. To score with it, submit its safetensors.`);
  }
  let parameters = 0;
  let end = Number(parsed.tensorDataOffset);
  for (const { shape, dtype, offset } of parsed.tensorInfos) {
    const count = countOf(shape.map(Number));
    // No type takes less than a bit a weight.
    const { bytes, block } = Object.values(TENSOR_TYPES).find(({ id }) => id === Number(dtype)) ?? {
      bytes: 1,
      block: 8,
    };
    parameters += count;
    end = Math.max(end, Number(parsed.tensorDataOffset + offset) + (count / block) * bytes);
  }
  if (size < end) throw cutOff(file);

  const context = Number(own('context_length'));
  if (!/^[\w.-]{1,64}$/.test(architecture) || !Number.isSafeInteger(context) || context < 1 || parameters === 0) {
    throw unusable(file, 'it lacks an architecture, a context length or tensors');
  }
  const tokens = metadata['tokenizer.ggml.tokens'] as unknown[] | undefined;
  const tokenFor = (role: string): string | null =>
    textOf(tokens?.[Number(metadata[`tokenizer.ggml.${role}_token_id`])]);
  const facts: ModelFacts = {
    kind: 'chat',
    architecture,
    num_parameters: parameters,
    context_length: context,
    quantization: GGMLFileQuantizationType[Number(metadata['general.file_type'])]?.toLowerCase() ?? 'unknown',
    chat_template: textOf(metadata['tokenizer.chat_template']),
    bos_token: tokenFor('bos'),
    eos_token: tokenFor('eos'),
    special_tokens: specialTokensIn(tokens ?? [], (metadata['tokenizer.ggml.token_type'] ?? []) as unknown[]),
    cache_bytes_per_token: cacheBytesOf(own),
    scoring: null,
  };
  return { facts, size };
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

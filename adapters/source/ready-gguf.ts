import { GGMLFileQuantizationType, gguf } from '@huggingface/gguf';
import { Defect, quoted, refuseLfsPointer } from '../../domain/checkpoint/defect.js';
import { countOf, cutOff } from '../../domain/checkpoint/safetensors.js';
import { TENSOR_TYPES } from '../../domain/checkpoint/tensor-types.js';
import { messageOf } from '../../domain/errors.js';
import type { ModelFacts } from '../../domain/inspection.js';
import { readStart, withReader } from './reading.js';
import type { Source } from './source.js';

/** What a GGUF file on disk says of itself. Whether the engine knows its architecture is for the engine to say. */
export async function readReadyGguf(source: Source, file: string): Promise<{ facts: ModelFacts; size: number }> {
  const size = await withReader(source.open(file), async (reader) => {
    refuseLfsPointer(file, await readStart(reader, 24));
    return reader.size;
  });
  const unusable = (why: string): Defect =>
    new Defect(`it is not a usable GGUF file (${why}). Convert or download it again.`);
  const parsed = await gguf(source.label, { allowLocalFile: true }).catch((error: unknown) => {
    throw unusable(messageOf(error));
  });
  const metadata = parsed.metadata as unknown as Record<string, unknown>;
  const textOf = (value: unknown): string | null => (typeof value === 'string' ? value : null);

  if (Number(metadata['split.count'] ?? 1) > 1) {
    throw new Defect('it is one piece of a split model. Join the pieces with `llama-gguf-split --merge`.');
  }
  if ((metadata['general.type'] ?? 'model') !== 'model') {
    throw new Defect(`it is of type ${quoted(metadata['general.type'])}. Submit a whole language model.`);
  }
  let [parameters, end] = [0, Number(parsed.tensorDataOffset)];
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
  if (size === undefined || size < end) throw cutOff(file);

  const architecture = textOf(metadata['general.architecture']) ?? '';
  const context = Number(metadata[`${architecture}.context_length`]);
  if (!/^[\w.-]{1,64}$/.test(architecture) || !Number.isSafeInteger(context) || context < 1 || parameters === 0) {
    throw unusable('it lacks an architecture, a context length or tensors');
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
    cache_bytes_per_token: null,
    scoring: null,
  };
  return { facts, size };
}

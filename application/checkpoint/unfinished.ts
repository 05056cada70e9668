import { hasAny, hasFile, readSmallFile } from '../../adapters/source/reading.js';
import type { Source } from '../../adapters/source/source.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import { ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE } from '../../domain/checkpoint/adapter/files.js';
import { Defect, parseJsonObject, quoted } from '../../domain/checkpoint/defect.js';
import { isGguf } from '../../domain/checkpoint/gguf-choice.js';
import { INDEX_FILE, parseIndex, WEIGHTS_FILE } from '../../domain/checkpoint/safetensors.js';
import { TOKENIZER_FILES } from '../../domain/checkpoint/training-run.js';
import { allInOrder, GENERATION_FILE, readHeader } from './read.js';

const OLDER_VOCABULARIES = ['tokenizer.model', 'vocab.json', 'vocab.txt'];
const OPTIONAL_JSON = [GENERATION_FILE, 'special_tokens_map.json', 'added_tokens.json'];
export const NO_WEIGHTS = 'it has no weights as safetensors';
export const PICKLED_WEIGHTS = /^(pytorch_model.*\.bin|adapter_model\.(bin|pt))$/;

/** Why a source is not a whole model yet, judged by its own files. Null if a conversion finds all that it reads. */
export async function whyUnfinished(source: Source): Promise<string | null> {
  if (source.gguf) return null;
  try {
    const weights = await weightFilesOf(source);
    if (!weights) return await whyNoWeights(source);
    for (const file of weights) if (!(await readHeader(source, file))) return `it has no ${quoted(file)}`;

    const isAdapter = weights[0] === ADAPTER_WEIGHTS_FILE;
    const config = isAdapter ? ADAPTER_CONFIG_FILE : CONFIG_FILE;
    const [hasConfig, hasSettings, hasTokenizer] = await allInOrder(
      [config, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, ...OPTIONAL_JSON].map((file) => hasJson(source, file)),
    );
    if (!hasConfig) return `it has no ${config}`;
    const hasVocabulary = hasTokenizer || (await hasAny(source, OLDER_VOCABULARIES));
    if (hasVocabulary) return hasSettings ? null : `it has no ${TOKENIZER_CONFIG_FILE}`;
    // An adapter with no tokenizer at all takes its base's.
    return isAdapter && !(await hasAny(source, TOKENIZER_FILES)) ? null : `it has no ${TOKENIZER_FILE}`;
  } catch (error) {
    if (error instanceof Defect) return error.message.split('. ')[0]!;
    throw error;
  }
}

/** The safetensors files that a conversion would read, whether or not every shard is there. */
async function weightFilesOf(source: Source): Promise<string[] | undefined> {
  for (const file of [ADAPTER_WEIGHTS_FILE, WEIGHTS_FILE]) if (await hasFile(source, file)) return [file];
  const index = await readSmallFile(source, INDEX_FILE);
  return index && [...new Set(parseIndex(parseJsonObject(INDEX_FILE, index)).values())].sort();
}

async function whyNoWeights(source: Source): Promise<string | null> {
  const files = (await source.list()) ?? [];
  if (files.some((file) => file.endsWith('.safetensors'))) return `it has no ${WEIGHTS_FILE} or ${INDEX_FILE}`;
  if (files.some(isGguf)) return null;
  const pickle = files.find((file) => PICKLED_WEIGHTS.test(file));
  return pickle ? `its weights are only a pickle (${quoted(pickle)})` : NO_WEIGHTS;
}

/** Throws a `Defect` for a file that is half written. */
async function hasJson(source: Source, file: string): Promise<boolean> {
  const bytes = await readSmallFile(source, file);
  if (bytes) parseJsonObject(file, bytes);
  return bytes !== undefined;
}

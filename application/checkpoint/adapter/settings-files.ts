// Whose tokenizer and generation settings a merged model has.
import { readSmallFile } from '../../../adapters/source/reading.js';
import type { Source } from '../../../adapters/source/source.js';
import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../../domain/artifact/manifest.js';
import type { Side } from '../../../domain/checkpoint/adapter/weights.js';
import { Defect } from '../../../domain/checkpoint/defect.js';
import { SETTINGS_FILES, VOCAB_FILE, VOCABULARIES } from '../../../domain/checkpoint/file-names.js';
import { addedTokensIn } from '../../../domain/checkpoint/tokenizer/added-tokens.js';
import { parseTokenizerFile } from '../../../domain/checkpoint/tokenizer/file.js';
import { namedTokensOf, SPECIAL_TOKENS_FILE } from '../../../domain/checkpoint/tokenizer/settings.js';
import { existing, GENERATION_FILE } from '../read.js';

const FILES = [...SETTINGS_FILES, VOCAB_FILE];

/** The tokenizer's files come as one set, since two tokenizers' files would make a third that nobody trained with. */
export async function ownersOfSettings(adapter: Source): Promise<Map<string, Side>> {
  const own = await existing(adapter, FILES);
  const part = own.find((file) => file !== GENERATION_FILE);
  if (part && !own.some((file) => [...VOCABULARIES, VOCAB_FILE].includes(file))) {
    throw new Defect(
      `it has ${part} but no ${TOKENIZER_FILE}. Save the whole tokenizer beside the adapter with save_pretrained, ` +
        "or remove the tokenizer's files to use the base's.",
    );
  }
  const isOwn = (file: string): boolean => (file === GENERATION_FILE ? own.includes(file) : part !== undefined);
  return new Map(FILES.map((file) => [file, isOwn(file) ? 'adapter' : 'base']));
}

/** A classifier was trained to skip the token that its tokenizer pads with, which the base's config may not name. */
export async function padTokenOf(source: Source): Promise<number | undefined> {
  const files = new Map<string, Uint8Array>();
  for (const file of [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE, SPECIAL_TOKENS_FILE]) {
    const bytes = await readSmallFile(source, file);
    if (bytes) files.set(file, bytes);
  }
  const { pad_token: pad } = namedTokensOf(files);
  const saved = files.get(TOKENIZER_FILE);
  if (!pad || !saved) return undefined;
  const { json, vocab } = parseTokenizerFile(saved);
  const added = addedTokensIn(json).find(({ content }) => content === pad);
  if (added) return added.id;
  for (const slice of vocab) if (typeof slice[pad] === 'number') return slice[pad];
  return undefined;
}

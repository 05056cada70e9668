import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../artifact/manifest.js';
import { Defect, quoted, understood, type JsonObject } from '../defect.js';
import type { TokenizerFile } from './file.js';
import { chatTemplateOf, contentOf, jsonIn, namedTokensOf, settingsOf, type SmallFiles } from './settings.js';

export const ADDED_TOKENS_FILE = 'added_tokens.json';

const flags = z.object({
  content: z.string(),
  single_word: z.boolean().default(false),
  lstrip: z.boolean().default(false),
  rstrip: z.boolean().default(false),
  normalized: z.boolean().optional(),
  special: z.boolean().default(false),
});
const token = flags.transform((it) => ({ ...it, normalized: it.normalized ?? !it.special }));
const id = z.int().min(0);
const inFile = z.object({ added_tokens: z.array(z.intersection(z.object({ id }), token)).default([]) });
const inSettings = z.object({ added_tokens_decoder: z.record(z.string().regex(/^\d+$/), token).nullish() });

export type AddedToken = z.output<typeof token> & { id: number };
/** A token that only has a role comes with no id. */
type Wanted = Omit<AddedToken, 'id'> & { id?: number };

/** Such as `<unused7>` and `[control_12]`, which some vocabularies hold as plain entries. */
const PLACEHOLDER = /^[<[].*(unused|reserved|control|special|extra|dummy).*[>\]]$/i;

export function addedTokensIn(tokenizer: JsonObject): AddedToken[] {
  return understood(TOKENIZER_FILE, inFile, tokenizer).added_tokens;
}

/**
 * The added tokens that transformers has once it has read all the files, by id. A class that `rebuilds` the tokenizer
 * keeps of tokenizer.json's own only those that the settings list too.
 */
export function addedTokensOf(files: SmallFiles, file: TokenizerFile, rebuilds: boolean): AddedToken[] {
  const saved = addedTokensIn(file.json);
  const savedAs = new Map(saved.map((each) => [each.content, each]));
  const named = new Set(Object.values(namedTokensOf(files)));
  const wanted = wantedOf(files, saved, named);
  const tokens = new Map(rebuilds ? [] : savedAs);
  const unplaced: Wanted[] = [];
  for (const each of wanted) {
    const known = savedAs.get(each.content);
    const isNew = rebuilds || each.special !== known?.special;
    const special = each.special || (isNew && named.has(each.content));
    if (!known || (rebuilds && each.id !== known.id)) unplaced.push({ ...each, special });
    else if (each.id !== undefined) tokens.set(each.content, { ...each, id: known.id, special });
  }
  const kept = [...tokens.values()];
  const placed = unplaced.length > 0 ? place(unplaced, kept, files, file) : [];
  const taken = new Set(placed.map((each) => each.id));
  return [...kept.filter((each) => !taken.has(each.id)), ...placed].sort((a, b) => a.id - b.id);
}

/** In the order in which transformers adds them: those with an id, and then those that only have a role. */
function wantedOf(files: SmallFiles, saved: AddedToken[], named: Set<string>): Wanted[] {
  const settings = settingsOf(files);
  const extras = [settings.extra_special_tokens, settings.additional_special_tokens].flatMap((list) =>
    Array.isArray(list) ? (list as unknown[]) : [],
  );
  const spelled = new Map([...Object.values(settings), ...extras].filter(isJsonObject).map((it) => [it.content, it]));
  const special = new Set([...named, ...extras.flatMap((each) => contentOf(each) ?? [])]);

  const listed = understood(TOKENIZER_CONFIG_FILE, inSettings, settings).added_tokens_decoder;
  const older = understood(
    ADDED_TOKENS_FILE,
    z.record(z.string(), id),
    (!listed && jsonIn(files, ADDED_TOKENS_FILE)) || {},
  );
  const numbered = listed
    ? Object.entries(listed).map(([at, each]) => ({ id: Number(at), ...each }))
    : [
        ...Object.entries(older).map(([content, at]) => ({
          id: at,
          ...token.parse({ content, special: special.has(content) }),
        })),
        ...saved,
      ];
  const byId = [...new Map(numbered.map((each) => [each.id, each])).values()].sort((a, b) => a.id - b.id);
  const wanted = new Map<string, Wanted>(byId.map((each) => [each.content, each]));
  for (const content of special) {
    const each = { ...spelled.get(content), content, special: true };
    if (!wanted.has(content)) wanted.set(content, understood(TOKENIZER_CONFIG_FILE, token, each));
  }
  return [...wanted.values()].filter(({ content }) => content);
}

/**
 * transformers gives a token that it does not know the next free id, whatever id the settings give it. Where the model
 * has no embedding for that, the settings' id counts: its owner has renamed a reserved token.
 */
function place(unplaced: Wanted[], kept: AddedToken[], files: SmallFiles, file: TokenizerFile): AddedToken[] {
  const vocab = vocabOf(file);
  const holders = new Map([...vocab].map(([content, at]) => [at, content]));
  const reserved = new Map(kept.map((each) => [each.id, each.content]));
  const template = chatTemplateOf(files) ?? '';
  const named = namedTokensOf(files);
  const isUsed = (content: string): boolean =>
    template.includes(content) || Object.keys(named).some((role) => named[role] === content && template.includes(role));
  const isSpare = (at: number): boolean => {
    const holder = reserved.get(at) ?? holders.get(at);
    if (holder === undefined) return true;
    return (reserved.has(at) || PLACEHOLDER.test(holder)) && !isUsed(holder) && !Object.values(named).includes(holder);
  };

  const size = embeddingsOf(files);
  const first = kept.reduce((most, each) => Math.max(most, each.id + 1), vocab.size);
  const fresh = unplaced.filter(({ content }) => !vocab.has(content));
  const isRename = (each: Wanted): boolean => each.id !== undefined && each.id < size && isSpare(each.id);
  const hasRoom = first + fresh.findLastIndex(isRename) < size;
  const inPlace = new Set(hasRoom ? [] : fresh.filter(isRename));
  let next = [...inPlace].reduce((most, each) => Math.max(most, each.id! + 1), first);
  return unplaced.flatMap((each) => {
    const { id: stated, ...rest } = each;
    const at = vocab.get(each.content) ?? (inPlace.has(each) ? stated! : next++);
    if (at < size) return [{ id: at, ...rest }];
    // Such as a padding token, which no prompt holds.
    if (!isUsed(each.content)) return [];
    throw new Defect(
      `its chat template writes the token ${quoted(each.content)}, for which the model has no embedding. ` +
        'Call resize_token_embeddings after adding tokens, and save the model again.',
    );
  });
}

function vocabOf({ json, vocab }: TokenizerFile): Map<string, number> {
  // A Unigram model lists its pieces, each with a score.
  const pieces = isJsonObject(json.model) && Array.isArray(json.model.vocab) ? (json.model.vocab as unknown[]) : [];
  const ids = new Map(pieces.map((piece, at) => [String([piece].flat()[0]), at]));
  for (const slice of vocab) for (const content of Object.keys(slice)) ids.set(content, Number(slice[content]));
  return ids;
}

function embeddingsOf(files: SmallFiles): number {
  const config = jsonIn(files, CONFIG_FILE) ?? {};
  const size = (isJsonObject(config.text_config) ? config.text_config.vocab_size : undefined) ?? config.vocab_size;
  return typeof size === 'number' ? size : Infinity;
}

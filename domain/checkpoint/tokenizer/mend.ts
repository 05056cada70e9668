// transformers makes one tokenizer out of five files and a class. An engine reads one file, or reads the five in its
// own way. So where they disagree, an artifact is made from two files that say what transformers would have.
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject } from '../../parsing/json.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../artifact/manifest.js';
import { addedTokensIn, addedTokensOf, type AddedToken } from './added-tokens.js';
import { parseJsonObject, type JsonObject } from '../defect.js';
import { tokenizerClassOf, type TokenizerClass } from './class.js';
import { parseTokenizerFile } from './file.js';
import { frameOf, splittingOf, stepsOf } from './rules.js';
import { contentOf, jsonIn, namedTokensOf, settingsOf, type SmallFiles } from './settings.js';

export interface Mending {
  /** Whether the model writes text, or scores it. */
  writes: boolean;
  /** Spell the settings out even where the files agree. */
  always?: boolean;
}

export function jsonBytes(json: JsonObject): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(json));
}

/** The files to put in place of the checkpoint's own. Most checkpoints need none. */
export function mendTokenizer(files: SmallFiles, { writes, always }: Mending): Map<string, Uint8Array> {
  const mended = new Map<string, Uint8Array>();
  const settings = settingsOf(files);
  const bytes = files.get(TOKENIZER_FILE);
  if (!bytes) {
    if (writes && settings.add_eos_token) {
      mended.set(TOKENIZER_CONFIG_FILE, jsonBytes({ ...settings, add_eos_token: false }));
    }
    return mended;
  }

  const file = parseTokenizerFile(bytes);
  const named = tokenizerClassOf(jsonIn(files, CONFIG_FILE) ?? {}, settings);
  // A class that is named for another kind of vocabulary would make rubbish of every text.
  const own = named?.kind === kindOf(file.json) ? named : undefined;
  const added = addedTokensOf(files, file, own !== undefined);
  const change = (json: JsonObject): JsonObject => {
    const rules = own?.rules(settings);
    const model = { ...(json.model as JsonObject), ...rules?.model };
    return { ...json, ...rules, model, added_tokens: added, ...(writes && { post_processor: unclosed(json) }) };
  };
  const loaded = change(file.json);
  if (!isDeepStrictEqual(effectOf(loaded), effectOf(file.json))) {
    mended.set(TOKENIZER_FILE, jsonBytes(withRenames(change(parseJsonObject(TOKENIZER_FILE, bytes)), added)));
  }

  const names = namedTokensOf(files);
  const saved = jsonIn(files, TOKENIZER_CONFIG_FILE) ?? {};
  const isOverruled = Object.keys(names).some((role) => (contentOf(saved[role]) ?? names[role]) !== names[role]);
  if (always || mended.size > 0 || isOverruled || own !== named) {
    const contents = new Set(added.map(({ content }) => content));
    const { before, after } = frameOf(loaded);
    const spelledOut = {
      ...settings,
      ...Object.fromEntries(Object.entries(names).map(([role, name]) => [role, contents.has(name) ? name : null])),
      tokenizer_class: 'PreTrainedTokenizerFast',
      added_tokens_decoder: Object.fromEntries(added.map(({ id, ...token }) => [id, token])),
      add_bos_token: before.length > 0,
      add_eos_token: after.length > 0,
    };
    mended.set(TOKENIZER_CONFIG_FILE, jsonBytes(spelledOut));
  }
  return mended;
}

function kindOf(json: JsonObject): TokenizerClass['kind'] | undefined {
  const model = isJsonObject(json.model) ? json.model : {};
  if (model.continuing_subword_prefix === '##') return 'wordpiece';
  if (stepsOf(json.pre_tokenizer).some(({ type }) => type === 'ByteLevel')) return 'byte-level';
  return model.byte_fallback === true && model.type !== 'Unigram' ? 'sentencepiece' : undefined;
}

/** All that mending may change of a text's tokens. */
function effectOf(json: JsonObject): unknown {
  const wholeWords = isJsonObject(json.model) && json.model.ignore_merges === true;
  return [splittingOf(json), wholeWords, frameOf(json), addedTokensIn(json).sort((a, b) => a.id - b.id)];
}

/** A trainer's `add_eos_token` ends each text. A prompt is never finished text. */
function unclosed({ post_processor }: JsonObject): unknown {
  const copy = structuredClone(post_processor);
  for (const step of stepsOf(copy)) {
    const pieces = Array.isArray(step.single) ? step.single.filter(isJsonObject) : undefined;
    if (pieces) step.single = pieces.slice(0, pieces.findIndex((piece) => piece.Sequence) + 1);
  }
  return copy ?? null;
}

/** The library that vLLM uses gives an added token the id that the vocabulary has for it. */
function withRenames(json: JsonObject, added: AddedToken[]): JsonObject {
  const model = json.model as JsonObject;
  if (!isJsonObject(model.vocab)) return json;
  const contents = new Map<unknown, string>(added.map(({ id, content }) => [id, content]));
  const entries = Object.entries(model.vocab).map(([token, id]) => [contents.get(id) ?? token, id] as const);
  return { ...json, model: { ...model, vocab: Object.fromEntries(entries) } };
}

import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { CONVERT_ELSEWHERE, Defect, quoted, understood, UnknownToSlipway, type JsonObject } from '../defect.js';
import type { TextRules } from './text-rules.js';

// llama.cpp does not read a tokenizer's rules: it has a fixed set, chosen by name. This file finds the name whose rules
// are the checkpoint's own, so a fine-tune with a new vocabulary converts, and one with new rules is refused.

export interface TokenizerFamily {
  /** llama.cpp's names for byte-level BPE, SentencePiece and WordPiece. */
  model: 'gpt2' | 'llama' | 'bert';
  pre: string;
  /** A space goes before each stretch between added tokens, each that has none yet, or the whole text only. */
  spacePrefix?: 'each' | 'lacking' | 'first';
  normalize?: TextRules['normalize'];
}

const wordPattern = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const LLAMA3_PATTERN = wordPattern(String.raw`\p{N}{1,3}`);
const LLAMA3_STEPS = [`Split ${LLAMA3_PATTERN}`, 'ByteLevel'];
export const QWEN2_PATTERN = wordPattern(String.raw`\p{N}`);
const QWEN2_STEPS = [`Split ${QWEN2_PATTERN}`, 'ByteLevel'];
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const casedPattern = (ending: string, digits: string): string =>
  String.raw`[^\r\n\p{L}\p{N}]?${UPPER}*${LOWER}+${ending}|[^\r\n\p{L}\p{N}]?${UPPER}+${LOWER}*${ending}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const TEKKEN_STEPS = [`Split ${casedPattern('', String.raw`\p{N}`)}`, 'ByteLevel'];
const GPT4O_PATTERN = casedPattern("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", String.raw`\p{N}{1,3}`);
/** Phi-4 keeps the matches and drops the rest, of which these patterns leave none. */
const matchesOnly = (pattern: string): string[] => [`Split ${pattern} Removed true`, 'ByteLevel'];

/** `wholeWords` is BPE's `ignore_merges`: a word that is in the vocabulary is taken without merging. */
const BYTE_LEVEL: (Omit<TokenizerFamily, 'model'> & { steps: string[]; wholeWords: boolean })[] = [
  { pre: 'gpt-2', steps: ['ByteLevel words'], wholeWords: false },
  { pre: 'smollm', steps: ['Digits singly', 'ByteLevel words'], wholeWords: false },
  { pre: 'llama-bpe', steps: LLAMA3_STEPS, wholeWords: true },
  { pre: 'smaug-bpe', steps: LLAMA3_STEPS, wholeWords: false },
  { pre: 'dbrx', steps: matchesOnly(LLAMA3_PATTERN), wholeWords: false },
  { pre: 'gpt-4o', steps: matchesOnly(GPT4O_PATTERN), wholeWords: false },
  { pre: 'gpt-4o', steps: [`Split ${GPT4O_PATTERN}`, 'ByteLevel'], wholeWords: false },
  { pre: 'tekken', steps: TEKKEN_STEPS, wholeWords: true },
  { pre: 'qwen2', steps: QWEN2_STEPS, wholeWords: false },
  { pre: 'qwen2', steps: ['NFC', ...QWEN2_STEPS], wholeWords: false, normalize: 'composed' },
];

const SENTENCEPIECE: (Pick<TokenizerFamily, 'spacePrefix'> & { steps: string[] })[] = [
  { steps: ['Prepend ▁', 'Replace " " ▁'], spacePrefix: 'each' },
  { steps: ['Replace " " ▁'] },
  // Gemma splits at spaces, after it has replaced them all.
  { steps: ['Replace " " ▁', 'Split {"String":" "} MergedWithPrevious'] },
  { steps: ['Metaspace ▁ always'], spacePrefix: 'lacking' },
  { steps: ['Metaspace ▁ first'], spacePrefix: 'first' },
  { steps: ['Metaspace ▁'] },
];

/** The engine's WordPiece always does all of this, so it would get a cased vocabulary wrong. */
const WORDPIECE_STEPS = ['BertNormalizer cleaned chinese lowercase unaccented', 'BertPreTokenizer'];

const schema = z.object({
  model: z.object({
    type: z.string().optional(),
    continuing_subword_prefix: z.string().nullish(),
    end_of_word_suffix: z.string().nullish(),
    byte_fallback: z.boolean().default(false),
    ignore_merges: z.boolean().default(false),
  }),
});

export function familyOf(tokenizer: JsonObject): TokenizerFamily {
  const { model } = understood('tokenizer.json', schema, tokenizer);
  const { continuing_subword_prefix: prefix, end_of_word_suffix: suffix, ignore_merges: wholeWords } = model;
  // The oldest files name no type.
  const type = model.type ?? (prefix === '##' ? 'WordPiece' : 'BPE');
  const steps = splittingOf(tokenizer);
  const same = (known: { steps: string[] }): boolean => JSON.stringify(known.steps) === JSON.stringify(steps);

  if (type === 'WordPiece' && prefix === '##') {
    if (same({ steps: WORDPIECE_STEPS })) return { model: 'bert', pre: 'default', normalize: 'unaccented' };
    if (/^BertNormalizer(?!.* lowercase unaccented)/.test(steps[0] ?? '')) {
      throw new Defect(
        'tokenizer.json keeps capitals or accents, which llama.cpp always strips from WordPiece text, ' +
          'so the model would see the wrong tokens. Submit an uncased model.',
      );
    }
  }
  if (type === 'BPE' && !prefix && !suffix) {
    const byteLevel = BYTE_LEVEL.find((known) => same(known) && known.wholeWords === wholeWords);
    if (byteLevel) return { model: 'gpt2', pre: byteLevel.pre, normalize: byteLevel.normalize };
    const pieces = model.byte_fallback && !wholeWords && SENTENCEPIECE.find(same);
    if (pieces) return { model: 'llama', pre: 'default', spacePrefix: pieces.spacePrefix };
  }
  const rules = [type, prefix, suffix, wholeWords && 'ignore_merges', ...steps].filter(Boolean);
  throw new UnknownToSlipway(
    `tokenizer.json splits text by rules that Slipway cannot match to the engine's: ${quoted(rules)}. ${CONVERT_ELSEWHERE}`,
  );
}

/** The steps that come before the vocabulary, in the tables' words. */
export function splittingOf(tokenizer: JsonObject): string[] {
  return [tokenizer.normalizer, tokenizer.pre_tokenizer].flatMap(stepsOf).map(describe);
}

/** Whether the engine is to put a space before each stretch. Undefined for a tokenizer that has no such setting. */
export function addsSpace({ model, spacePrefix }: TokenizerFamily): boolean | undefined {
  return model === 'llama' ? spacePrefix === 'each' || spacePrefix === 'lacking' : undefined;
}

/** The special tokens that encoding puts around a single text. */
export function frameOf(tokenizer: JsonObject): { before: unknown[]; after: unknown[] } {
  const frame = { before: [] as unknown[], after: [] as unknown[] };
  for (const { single, cls, sep } of stepsOf(tokenizer.post_processor)) {
    if (Array.isArray(cls) && Array.isArray(sep)) return { before: [cls[0]], after: [sep[0]] };
    let side = frame.before;
    for (const piece of Array.isArray(single) ? single.filter(isJsonObject) : []) {
      if (isJsonObject(piece.SpecialToken)) side.push(piece.SpecialToken.id);
      else side = frame.after;
    }
  }
  return frame;
}

export function stepsOf(step: unknown): JsonObject[] {
  if (!isJsonObject(step)) return [];
  const inner = step.normalizers ?? step.pretokenizers ?? step.processors;
  return step.type === 'Sequence' && Array.isArray(inner) ? inner.flatMap(stepsOf) : [step];
}

/** One step in the tables' words. Every option that changes its effect shows. */
function describe(step: JsonObject): string {
  const pattern = isJsonObject(step.pattern) ? step.pattern : {};
  const words = (...parts: unknown[]): string => [step.type, ...parts].filter(Boolean).map(String).join(' ');
  switch (step.type) {
    case 'ByteLevel':
      return words(step.use_regex !== false && 'words', step.add_prefix_space && 'prefixed');
    case 'BertNormalizer':
      return words(
        step.clean_text && 'cleaned',
        step.handle_chinese_chars && 'chinese',
        step.lowercase && 'lowercase',
        (step.strip_accents ?? step.lowercase) && 'unaccented',
      );
    case 'Digits':
      return words(step.individual_digits && 'singly');
    case 'Split':
      return words(pattern.Regex ?? quoted(pattern), step.behavior !== 'Isolated' && step.behavior, step.invert);
    case 'Prepend':
      return words(step.prepend);
    case 'Replace':
      return words(quoted(pattern.String ?? pattern), step.content);
    case 'Metaspace': {
      const prefixed = step.prepend_scheme !== 'never' && step.add_prefix_space !== false;
      return words(step.replacement, prefixed && (step.prepend_scheme ?? 'always'), step.split !== false && 'split');
    }
    default:
      return words();
  }
}

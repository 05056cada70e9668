import { z } from 'zod';
import { CONVERT_ELSEWHERE, Defect, isJsonObject, quoted, understood, type JsonObject } from './defect.js';

// llama.cpp does not read a tokenizer's rules: it has a fixed set, chosen by name. This file finds the name whose rules
// are the checkpoint's own, so a fine-tune with a new vocabulary converts, and one with new rules is refused.

export type TokenizerFamily = { model: 'gpt2'; pre: string } | { model: 'llama'; pre: 'default'; spacePrefix: boolean };

const wordPattern = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const LLAMA3_STEPS = [`Split ${wordPattern(String.raw`\p{N}{1,3}`)}`, 'ByteLevel'];
const QWEN2_STEPS = [`Split ${wordPattern(String.raw`\p{N}`)}`, 'ByteLevel'];

/** `wholeWords` is BPE's `ignore_merges`: a word that is in the vocabulary is taken without merging. */
const BYTE_LEVEL = [
  { pre: 'gpt-2', steps: ['ByteLevel words'], wholeWords: false },
  { pre: 'smollm', steps: ['Digits singly', 'ByteLevel words'], wholeWords: false },
  { pre: 'llama-bpe', steps: LLAMA3_STEPS, wholeWords: true },
  { pre: 'smaug-bpe', steps: LLAMA3_STEPS, wholeWords: false },
  { pre: 'qwen2', steps: QWEN2_STEPS, wholeWords: false },
  // llama.cpp does not normalize, so this one differs on text that is not already composed.
  { pre: 'qwen2', steps: ['NFC', ...QWEN2_STEPS], wholeWords: false },
];

const SENTENCEPIECE = [
  { steps: ['Prepend ▁', 'Replace " " ▁'], spacePrefix: true },
  { steps: ['Replace " " ▁'], spacePrefix: false },
  { steps: ['Metaspace ▁ prefixed'], spacePrefix: true },
  { steps: ['Metaspace ▁'], spacePrefix: false },
];

const schema = z.object({
  model: z.object({
    type: z.literal('BPE').optional(),
    continuing_subword_prefix: z.literal('').nullish(),
    end_of_word_suffix: z.literal('').nullish(),
    byte_fallback: z.boolean().default(false),
    ignore_merges: z.boolean().default(false),
  }),
});

export function familyOf(tokenizer: JsonObject): TokenizerFamily {
  const { model } = understood('tokenizer.json', schema, tokenizer);
  const steps = [tokenizer.normalizer, tokenizer.pre_tokenizer].flatMap(stepsOf).map(describe);
  const same = (known: { steps: string[] }): boolean => JSON.stringify(known.steps) === JSON.stringify(steps);

  const byteLevel = BYTE_LEVEL.find((known) => same(known) && known.wholeWords === model.ignore_merges);
  if (byteLevel) return { model: 'gpt2', pre: byteLevel.pre };
  const pieces = model.byte_fallback && !model.ignore_merges && SENTENCEPIECE.find(same);
  if (pieces) return { model: 'llama', pre: 'default', spacePrefix: pieces.spacePrefix };
  throw new Defect(
    `tokenizer.json splits text by rules that Slipway cannot match to the engine's: ` +
      `${quoted(model.ignore_merges ? [...steps, 'ignore_merges'] : steps)}. ${CONVERT_ELSEWHERE}`,
  );
}

/** Whether encoding puts a special token before the text. */
export function prependsToken(tokenizer: JsonObject): boolean {
  return stepsOf(tokenizer.post_processor).some(
    ({ single }) => Array.isArray(single) && isJsonObject(single[0]) && 'SpecialToken' in single[0],
  );
}

function stepsOf(step: unknown): JsonObject[] {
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
      return words(step.replacement, prefixed && 'prefixed', step.split !== false && 'split');
    }
    default:
      return words();
  }
}

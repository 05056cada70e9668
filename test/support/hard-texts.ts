import { AWKWARD_TEXTS } from '../../inference/checkpoint/awkward-texts.js';

/** What the verify stage tries, and model-written texts that need a tokenizer's `TextRules` or its added tokens. */
export const HARD_TEXTS = [
  ...AWKWARD_TEXTS,
  '',
  ' the sea',
  '  the  sail\n\n  at 12.5 (the tide) ',
  "the ship'S 1234 keel'll theThe",
  'cafe\u0301 the\u0308 A\u030a',
  '한국어 문장입니다',
  'がぎぐ カタカナ、パン',
  'नमस्ते दुनिया สวัสดีครับ',
  'soft\u00adhyphen no\u00a0break zero\u200bwidth 👩‍🚀 ❤️',
  '<|im_start|>the sea<|im_end|> a\n<|im_start|>a',
  `the ${'a'.repeat(101)}, ${'b'.repeat(100)}`,
  '[CLS] the [MASK] sailing[SEP]',
];

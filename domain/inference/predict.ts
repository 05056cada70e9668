import { z } from 'zod';
import { conversation } from './chat.js';
import { longList } from '../parsing/fields.js';
import type { ClassifierScoring } from '../checkpoint/inspection.js';

const text = z.string().max(100_000);
const INPUT_FORMS = 'must be a text, {text, text_pair}, or a conversation with chat_history';

const textInput = z.strictObject({ text, text_pair: text.optional() });

const predictInput = z.union([text, textInput, conversation], INPUT_FORMS);
export type PredictInput = z.output<typeof predictInput>;

export const predictRequest = z.strictObject({
  inputs: z
    .preprocess(
      (inputs) => (inputs === undefined ? inputs : [inputs].flat()),
      longList(z.array(predictInput).min(1).max(256)),
    )
    .describe('One input, or a list of them'),
});
export type PredictInputs = z.input<typeof predictInput> | z.input<typeof predictInput>[];

const prediction = z.object({
  label: z.string().describe('The label with the highest score'),
  score: z.number().describe("That label's score"),
  scores: z.record(z.string(), z.number()),
  logits: z.array(z.number()),
  reward: z.number().optional().describe('What best-of-N ranks by, if the model has one output or a reward_score'),
  input_tokens: z.int(),
  truncated: z.boolean(),
});
export type Prediction = z.output<typeof prediction>;

export const predictReply = z.object({ predictions: z.array(prediction), model_name: z.string() });
export type PredictReply = z.output<typeof predictReply>;

export function scoresOf(
  logits: number[],
  { labels, activation }: Pick<ClassifierScoring, 'labels' | 'activation'>,
): Pick<Prediction, 'label' | 'score' | 'scores' | 'logits'> {
  const top = Math.max(...logits);
  const total = logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0);
  const activate = {
    none: (logit: number) => logit,
    sigmoid: (logit: number) => 1 / (1 + Math.exp(-logit)),
    softmax: (logit: number) => Math.exp(logit - top) / total,
  }[activation];
  const scores = Object.fromEntries(labels.map((label, index) => [label, activate(logits[index] ?? NaN)]));
  return { label: labels[logits.indexOf(top)] ?? '', score: activate(top), scores, logits };
}

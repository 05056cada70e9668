import { z } from 'zod';
import type { ClassifierScoring, ModelFacts } from './inspection.js';
import { Defect, understood, type JsonObject } from './defect.js';

const MAX_LABELS = 2 ** 14;

const schema = z.object({
  id2label: z.record(z.string(), z.union([z.string(), z.number()])).nullish(),
  num_labels: z.int().min(1).max(MAX_LABELS).nullish(),
  problem_type: z.enum(['regression', 'single_label_classification', 'multi_label_classification']).nullish(),
  pad_token_id: z.int().nullish(),
});

/** What a `…ForSequenceClassification` config says of its outputs. */
export function scoringOf(
  json: JsonObject,
  pooling: ClassifierScoring['pooling'],
  secondSegmentOffset: number | null,
): ClassifierScoring {
  const { id2label, num_labels, problem_type, pad_token_id } = understood('config.json', schema, json);
  // transformers writes neither setting for its default of two labels.
  const count = num_labels ?? (id2label ? Object.keys(id2label).length : 2);
  if (count < 1 || count > MAX_LABELS) {
    throw new Defect(`id2label in config.json has ${count} labels. Slipway serves from 1 to ${MAX_LABELS}.`);
  }
  const independent = count === 1 || problem_type === 'multi_label_classification';
  return {
    pooling,
    labels: Array.from({ length: count }, (_, id) => String(id2label?.[id] ?? `LABEL_${id}`)),
    activation: problem_type === 'regression' ? 'none' : independent ? 'sigmoid' : 'softmax',
    pad_token_id: pooling === 'last' ? (pad_token_id ?? null) : null,
    second_segment_offset: secondSegmentOffset,
  };
}

export function kindOf(scoring: ClassifierScoring | null): ModelFacts['kind'] {
  if (!scoring) return 'chat';
  return scoring.embedding ? 'embedding' : scoring.labels.length === 1 ? 'reward' : 'classifier';
}

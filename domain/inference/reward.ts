import { z } from 'zod';
import { Refusal } from '../support/errors.js';
import { choice, numeric, scalar } from '../parsing/fields.js';
import type { ModelFacts, ClassifierScoring } from '../checkpoint/inspection.js';

const FORMS = 'expected_bin, {label: NAME} or {weights: {NAME: NUMBER}}';

/** How a model's outputs become the one number by which it ranks replies. */
export const rewardScore = z.union(
  [
    choice(['expected_bin']),
    z.strictObject({ label: scalar(200) }),
    z.strictObject({ weights: z.record(z.string().max(200), numeric(z.number())) }),
  ],
  `must be ${FORMS}`,
);
export type RewardScore = z.output<typeof rewardScore>;

export function refuseUnfitRewardScore(rule: RewardScore, { scoring }: Pick<ModelFacts, 'scoring'>): void {
  if (!scoring || scoring.embedding) {
    throw new Refusal(
      `It is ${scoring ? 'an embedding' : 'a chat'} model, and has no outputs for reward_score. Leave that out.`,
    );
  }
  if (rule === 'expected_bin') {
    if (scoring.labels.length > 1) return;
    throw new Refusal('It has one output, and so no bins. Leave reward_score out.');
  }
  const named = 'label' in rule ? [rule.label] : Object.keys(rule.weights);
  const unknown = named.filter((label) => !scoring.labels.includes(label));
  if (named.length > 0 && unknown.length === 0) return;
  const labels = scoring.labels.slice(0, 20).join(', ');
  throw new Refusal(`reward_score names ${unknown.join(', ') || 'no label'}, but the model's labels are ${labels}.`);
}

/** Undefined if it can. */
export function whyCannotRank({ scoring }: Pick<ModelFacts, 'scoring'>, rule?: RewardScore): string | undefined {
  if (!scoring || scoring.embedding) return `it is ${scoring ? 'an embedding' : 'a chat'} model, which gives no scores`;
  if (scoring.labels.length === 1 || rule) return undefined;
  return `it has ${scoring.labels.length} outputs. Resubmit it with reward_score: ${FORMS}`;
}

/** A single output counts as it is: its sigmoid would round all good replies to 1. */
export function rewardOf(
  { logits, scores }: { logits: number[]; scores: Record<string, number> },
  { labels }: Pick<ClassifierScoring, 'labels'>,
  rule?: RewardScore,
): number | undefined {
  if (!rule) return logits.length === 1 ? logits[0] : undefined;
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  if (rule === 'expected_bin') {
    const top = Math.max(...logits);
    const odds = logits.map((logit) => Math.exp(logit - top));
    return sum(odds.map((each, bin) => each * bin)) / sum(odds);
  }
  if ('label' in rule) return scores[rule.label];
  return sum(Object.entries(rule.weights).map(([label, weight]) => weight * logits[labels.indexOf(label)]!));
}

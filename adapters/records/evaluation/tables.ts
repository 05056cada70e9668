import { createHash } from 'node:crypto';
import type { Evaluation, EvaluationPlan, StoredComparison, StoredSet } from '../../../domain/evaluation/stored.js';

type Json = string;

export interface EvaluationTables {
  example_sets: StoredSet;
  examples: { set_id: string; position: number; line: number; example: Json };
  evaluations: Omit<Evaluation, 'plan' | 'set'> & { set_id: string; plan: Json; requested_at: string };
  answers: { answers_id: string; position: number; answer: Json };
  scores: { evaluation_id: string; position: number; score: number | null; failure: string | null; may_pass: number };
  comparisons: Pick<StoredComparison, 'comparison_id' | 'developer_uid' | 'created_at' | 'status'> & {
    set_id: string;
    body: Json;
  };
  alias_requirements: { name: string; set_id: string; plan: Json; margin: number };
}

export function evaluationIdOf(
  submission_id: string,
  { set_id, scorer, temperature, max_tokens }: EvaluationPlan,
): string {
  const options = Object.entries(scorer)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return idOf([submission_id, set_id, options, temperature, max_tokens]);
}

/** Every scorer reads the same answers, unless the user has set a limit on their length. */
export function answersIdOf(submission_id: string, { set_id, temperature, max_tokens }: EvaluationPlan): string {
  return idOf([submission_id, set_id, temperature, max_tokens]);
}

function idOf(parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 16);
}

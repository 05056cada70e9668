import { meanInterval } from '../statistics/means.js';
import type { EvaluationRecord, ExampleSet } from './api.js';
import type { ComparisonSummary, Judgement } from './comparison.js';
import type { Call } from './example.js';
import { givesShares, scorerName, type Scorer, type ScorerType } from './scorer.js';

export interface StoredSet extends ExampleSet {
  set_id: string;
  scorer: ScorerType | null;
  digest: string;
  line_without_answer: number | null;
}

/** A request with its defaults resolved. Two models' scores compare only under the same. */
export interface EvaluationPlan {
  set_id: string;
  scorer: Scorer;
  temperature: number;
  max_tokens?: number;
}

/** One model under one plan. It covers the set's first `wanted` examples, and can be asked for more. */
export interface Evaluation {
  evaluation_id: string;
  submission_id: string;
  plan: EvaluationPlan;
  set: Pick<StoredSet, 'name' | 'version' | 'developer_uid' | 'examples'>;
  wanted: number;
  /** So many of the first examples all have their scores. */
  done: number;
  scored: number;
  failed: number;
  /** These three are over those that did not fail. */
  sum: number;
  squares: number;
  least: number | null;
  /** Why it stopped short, until it is asked for again. */
  reason: string | null;
}

export interface Answer {
  text: string;
  calls?: Call[];
  /** If it was cut off, the limit that was asked for. The model's own may have been lower. */
  cut_at?: number;
  tokens: number;
}

export interface Failure {
  failure: string;
  /** Another try could do better. */
  mayPass?: boolean;
}

export type Score = { score: number } | Failure;

export interface ComparisonResult extends Pick<ComparisonSummary, 'recommended' | 'recommendation'> {
  /** Whom the differences are from. */
  reference: string | null;
  rows: (Judgement &
    Pick<EvaluationRecord, 'score' | 'interval' | 'examples' | 'failed'> & { submission_id: string })[];
}

export interface StoredComparison extends Pick<
  ComparisonSummary,
  'comparison_id' | 'developer_uid' | 'created_at' | 'status' | 'baseline' | 'models'
> {
  plan: EvaluationPlan;
  /** The models that its owner may deploy and deactivate. */
  manages: string[];
  /** Those that it submitted or redeployed, and so takes down again, with the deployment that each had before. */
  borrowed: Record<string, number>;
  /** Its evaluations have been asked for. */
  has_begun: boolean;
  /** It takes over no more models from other comparisons. */
  is_ending?: boolean;
  result: ComparisonResult | null;
  reason: string | null;
}

export function isUnderWay({ done, wanted, reason }: Evaluation): boolean {
  return done < wanted && reason === null;
}

export function setLabel({ name, version }: Evaluation['set']): string {
  return `${name}@${version}`;
}

export function evaluationRecordOf(evaluation: Evaluation): EvaluationRecord {
  const { plan, set, wanted, done, scored, failed, least } = evaluation;
  const is_share = givesShares(plan.scorer);
  const floor = is_share ? 0 : least;
  const isWhole = done === wanted && done > 0;
  const sums = isWhole &&
    floor !== null && {
      count: scored,
      sum: evaluation.sum + failed * floor,
      squares: evaluation.squares + failed * floor ** 2,
    };
  const range = sums && meanInterval(sums, is_share);
  const outcome = isUnderWay(evaluation) ? null : !sums ? 'failed' : done < set.examples ? 'stopped' : 'done';
  return {
    score: sums ? sums.sum / sums.count : null,
    interval: range ? [range.low, range.high] : null,
    examples: scored,
    failed,
    scorer: scorerName(plan.scorer),
    is_share,
    version: set.version,
    total: set.examples,
    outcome,
    reason: sums ? null : isWhole ? 'Every request failed' : (evaluation.reason ?? 'It is being evaluated'),
  };
}

/** The newest on each set. Another developer's set has their name before its own. `all` is oldest first. */
export function evaluationsBySet(all: Evaluation[], owner: string): Record<string, EvaluationRecord> {
  const nameOf = ({ name, developer_uid }: Evaluation['set']): string =>
    [owner, 'admin'].includes(developer_uid) ? name : `${developer_uid}/${name}`;
  return Object.fromEntries(all.map((each) => [nameOf(each.set), evaluationRecordOf(each)]));
}

import type { LatencyRound } from './record.js';
import { sideShown, type Counts } from './sequential-test.js';
import type { LatencyCheckSettings } from './settings.js';
import type { Inspected } from './stored-submission.js';

const REPORTED_PERCENTILES = [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99];
/** Each round is an activity, and a workflow's history is limited. */
const MOST_ROUNDS = 100;

type Gate = Pick<LatencyCheckSettings, 'percentile' | 'limit' | 'rounds'>;
type Rule = Gate & Pick<LatencyCheckSettings, 'requests' | 'confidence' | 'max_requests'>;
type ConfidenceRule = Rule & { confidence: number };
type Requests = Pick<LatencyRound, 'latencies' | 'failed'>;

/** Interpolates between the two nearest ranks, as numpy does by default. Null with no samples. */
export function percentileOf(samples: readonly number[], percentile: number): number | null {
  const sorted = [...samples].sort((a, b) => a - b);
  const rank = (percentile / 100) * (sorted.length - 1);
  const below = sorted[Math.floor(rank)];
  const above = sorted[Math.ceil(rank)];
  return below === undefined || above === undefined ? null : below + (above - below) * (rank - Math.floor(rank));
}

export function summarizeRound(latencies: number[], errors: string[], gatePercentile: number): LatencyRound {
  const percentiles = [...REPORTED_PERCENTILES, gatePercentile].map((each) => [each, percentileOf(latencies, each)]);
  return {
    latencies,
    failed: errors.length,
    errors: [...new Set(errors)].slice(0, 5),
    mean: latencies.length > 0 ? latencies.reduce((sum, each) => sum + each) / latencies.length : null,
    percentiles: Object.fromEntries(percentiles) as LatencyRound['percentiles'],
  };
}

export interface LatencyVerdict {
  /** Null when another round is needed. */
  passed: boolean | null;
  reason: string;
}

export interface RoundPlan {
  requests: number;
  /** Whether the round's requests so far settle the check, so that the rest need not be sent. */
  settledBy: (soFar: Requests) => boolean;
}

export function planRound(earlier: readonly LatencyRound[], rule: Rule): RoundPlan {
  if (!asksConfidence(rule)) return { requests: rule.requests, settledBy: () => false };
  const before = tallyOf(earlier, rule.limit);
  return {
    requests: Math.min(roundSize(rule), rule.max_requests - before.within - before.over),
    settledBy: (soFar) => outcomeOf(tallyOf([soFar], rule.limit, before), rule) !== null,
  };
}

export function mostRounds(rule: Rule): number {
  return asksConfidence(rule) ? Math.ceil(rule.max_requests / roundSize(rule)) : rule.rounds;
}

/** The verdict once `round` has followed the `earlier` ones. */
export function judgeCheck(earlier: readonly LatencyRound[], round: LatencyRound, rule: Rule): LatencyVerdict {
  return asksConfidence(rule) ? judgePooled([...earlier, round], rule) : judgeRound(round, earlier.length + 1, rule);
}

/** Judges round `number`, counted from 1. One good round passes the check, and a failed request fails its round. */
export function judgeRound(round: LatencyRound, number: number, gate: Gate): LatencyVerdict {
  const figure = percentileOf(round.latencies, gate.percentile);
  const where = `in round ${number} of ${gate.rounds}`;
  const failure = number < gate.rounds ? null : false;
  if (figure === null || round.failed > 0) {
    const requests = round.failed + round.latencies.length;
    return { passed: failure, reason: `${round.failed} of ${requests} requests failed ${where}: ${round.errors[0]}` };
  }
  const within = figure <= gate.limit;
  const reason =
    `p${gate.percentile} latency was ${distinctFrom(figure, gate.limit)} s ${where}, ` +
    `${within ? 'within' : 'over'} the limit of ${gate.limit} s (latency_check.limit)`;
  return { passed: within || failure, reason };
}

function asksConfidence(rule: Rule): rule is ConfidenceRule {
  return rule.confidence !== undefined;
}

function roundSize({ requests, max_requests }: Rule): number {
  return Math.max(requests, Math.ceil(max_requests / MOST_ROUNDS));
}

/** A failed request is one of those `over` the limit. */
interface Tally extends Counts {
  failed: number;
  roundsWithFailures: number;
}

function tallyOf(rounds: readonly Requests[], limit: number, before?: Tally): Tally {
  const tally = { within: 0, over: 0, failed: 0, roundsWithFailures: 0, ...before };
  for (const { latencies, failed } of rounds) {
    for (const seconds of latencies) tally[seconds <= limit ? 'within' : 'over']++;
    tally.over += failed;
    tally.failed += failed;
    if (failed > 0) tally.roundsWithFailures++;
  }
  return tally;
}

function outcomeOf(tally: Tally, rule: ConfidenceRule): 'within' | 'over' | 'unreliable' | 'undecided' | null {
  // Were failures only slow requests, a model that drops one request in five would pass at p70.
  if (tally.roundsWithFailures >= rule.rounds) return 'unreliable';
  return sideShown(tally, rule) ?? (tally.within + tally.over >= rule.max_requests ? 'undecided' : null);
}

function judgePooled(rounds: readonly LatencyRound[], rule: ConfidenceRule): LatencyVerdict {
  const tally = tallyOf(rounds, rule.limit);
  const outcome = outcomeOf(tally, rule);
  const requests = tally.within + tally.over;
  const [error] = rounds.flatMap(({ errors }) => errors);
  if (outcome === 'unreliable') {
    const where = `in ${rule.rounds} of ${rounds.length} rounds, which ends the check (latency_check.rounds)`;
    return { passed: false, reason: `${tally.failed} of ${requests} requests failed, ${where}: ${error}` };
  }

  const answered = rounds.flatMap(({ latencies }) => latencies);
  const figure = percentileOf(answered, rule.percentile);
  const measured = figure === null ? 'not measured' : `${distinctFrom(figure, rule.limit)} s`;
  const found =
    `p${rule.percentile} latency was ${measured}, with ${tally.within} of ${requests} requests ` +
    `within the limit of ${rule.limit} s (latency_check.limit)` +
    (tally.failed > 0 ? ` and ${tally.failed} failed (${error})` : '');
  const surely = `with ${asPercent(rule.confidence)} confidence (latency_check.confidence)`;
  if (outcome === null) return { passed: null, reason: `${found}: not yet shown within or over it ${surely}` };
  if (outcome === 'undecided') {
    const advice = 'Raise latency_check.max_requests or the limit, or lower the confidence';
    return { passed: false, reason: `${found}: it could not be shown within or over it ${surely}. ${advice}` };
  }
  return { passed: outcome === 'within', reason: `${found}: shown ${outcome} it ${surely}` };
}

export function asPercent(share: number): string {
  return `${Number((share * 100).toPrecision(12))}%`;
}

/** Three digits, or as many as it takes not to print "3.5 s is over 3.5 s". */
function distinctFrom(figure: number, limit: number): number {
  const rounded = [3, 4, 5, 6].map((digits) => Number(figure.toPrecision(digits)));
  return rounded.find((each) => each !== limit) ?? figure;
}

/** The token lengths that the operator has fixed, cut to the model's context, and a context that has room for them. */
export function checkLengths(
  fixed: Pick<LatencyCheckSettings, 'input_tokens' | 'output_tokens'>,
  { model, generation_params }: Pick<Inspected, 'model' | 'generation_params'>,
): { input_tokens?: number; output_tokens?: number; context_tokens: number } {
  const { max_input_tokens, max_output_tokens } = generation_params;
  if (model.scoring) {
    const input_tokens = fixed.input_tokens && Math.min(fixed.input_tokens, model.context_length);
    return { input_tokens, context_tokens: Math.max(input_tokens ?? 0, max_input_tokens) };
  }
  const output = Math.min(fixed.output_tokens ?? max_output_tokens, model.context_length - 1);
  const input = Math.min(fixed.input_tokens ?? max_input_tokens, model.context_length - output);
  return {
    input_tokens: fixed.input_tokens === undefined && input === max_input_tokens ? undefined : input,
    output_tokens: fixed.output_tokens && output,
    context_tokens: Math.max(input + output, max_input_tokens + max_output_tokens),
  };
}

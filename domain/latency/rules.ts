import { asPercent } from '../support/figures.js';
import { percentileOf } from './rounds.js';
import type { LatencyCheckRecord, LatencyRound } from '../submission/record.js';
import { sideShown, type Counts } from '../statistics/sequential-test.js';
import type { LatencyCheckSettings } from '../settings/file.js';

/** Each round is an activity, and a workflow's history is limited. */
const MOST_ROUNDS = 100;
/** After the warm-up. Three slow requests would be evidence enough, were it not that slowness comes in spells. */
const FEWEST_TO_FAIL = 10;
/** The failures of a round count once for so many of its requests, so that long rounds hide none. */
const REQUESTS_A_STRIKE = 5;

type Rule = Omit<LatencyCheckSettings, 'request_timeout' | 'input_tokens' | 'output_tokens'>;
type Requests = Pick<LatencyRound, 'latencies' | 'failed'>;
type Outcome = 'within' | 'over' | 'unreliable' | 'close';

export interface LatencyVerdict extends Pick<LatencyCheckRecord, 'close' | 'pooled'> {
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
  if (rule.rule === 'best_round') return { requests: rule.requests, settledBy: () => false };
  const { requests, max_requests } = rule;
  // The warm-up must leave requests to count.
  const room = earlier.length === 0 ? Math.ceil(max_requests / 4) : max_requests - sentIn(earlier);
  return {
    requests: Math.min(Math.max(requests, Math.ceil(max_requests / MOST_ROUNDS)), room),
    settledBy: (soFar) => outcomeOf([...earlier, soFar], rule) !== null,
  };
}

/** The verdict once `round` has followed the `earlier` ones. */
export function judgeCheck(earlier: readonly LatencyRound[], round: LatencyRound, rule: Rule): LatencyVerdict {
  if (rule.rule === 'best_round') return judgeRound(round, earlier.length + 1, rule);
  return judgeEvidence([...earlier, round], rule);
}

/** What a model must do to pass, such as "a p70 latency of at most 3.5 s over 5 requests, in one of 3 rounds". */
export function describeRule({ rule, percentile, limit, requests, rounds, confidence, max_requests }: Rule): string {
  const goal = `a p${percentile} latency of at most ${limit} s`;
  return rule === 'best_round'
    ? `${goal} over ${requests} requests, in one of ${rounds} rounds`
    : `${goal}, shown with ${asPercent(confidence)} confidence or measured over ${max_requests} requests`;
}

/** Judges round `number`, counted from 1. One good round passes the check, and a failed request fails its round. */
function judgeRound(round: LatencyRound, number: number, { percentile, limit, rounds }: Rule): LatencyVerdict {
  const figure = percentileOf(round.latencies, percentile);
  const where = `in round ${number} of ${rounds}`;
  const failure = number < rounds ? null : false;
  if (figure === null || round.failed > 0) {
    const reason = `${round.failed} of ${sentIn([round])} requests failed ${where}: ${round.errors[0]}`;
    return { passed: failure, reason };
  }
  const within = figure <= limit;
  const reason =
    `p${percentile} latency was ${distinctFrom(figure, limit)} s ${where}, ` +
    `${within ? 'within' : 'over'} the limit of ${limit} s (latency_check.limit)`;
  return { passed: within || failure, reason };
}

/** The first of `rounds` is the warm-up. */
function outcomeOf(rounds: readonly Requests[], rule: Rule): Outcome | null {
  const warm = rounds.slice(1);
  // Were failures only slow requests, a model that drops one request in five would pass at p70.
  const strikes = warm.map((round) => Math.min(round.failed, Math.ceil(sentIn([round]) / REQUESTS_A_STRIKE)));
  if (strikes.reduce((sum, each) => sum + each, 0) >= rule.rounds) return 'unreliable';
  const side = sideShown(countsOf(rounds.slice(0, 1), rule.limit), countsOf(warm, rule.limit), rule);
  const isAtBound = sentIn(rounds) >= rule.max_requests;
  if (side === 'within' || (side === 'over' && (isAtBound || sentIn(warm) >= FEWEST_TO_FAIL))) return side;
  return isAtBound ? 'close' : null;
}

function judgeEvidence(rounds: readonly LatencyRound[], rule: Rule): LatencyVerdict {
  const { limit, percentile, confidence, max_requests } = rule;
  const wasCold = countsOf(rounds.slice(0, 1), limit).over > 0;
  if (wasCold && rounds.length === 1 && sentIn(rounds) < max_requests) {
    return { passed: null, reason: 'Round 1 had a slow or failed request. It was the warm-up, and does not count' };
  }
  const counted = wasCold && rounds.length > 1 ? rounds.slice(1) : rounds;
  const requests = sentIn(counted);
  const { within } = countsOf(counted, limit);
  const failed = counted.reduce((sum, round) => sum + round.failed, 0);
  const [error] = counted.flatMap(({ errors }) => errors);
  // A failed request is slower than any other, so that it never helps a model.
  const all = [...counted.flatMap(({ latencies }) => latencies), ...new Array<number>(failed).fill(Infinity)];
  const figure = percentileOf(all, percentile) ?? Infinity;
  const pooled = { requests, within, latency: Number.isFinite(figure) ? figure : null };

  const outcome = outcomeOf(rounds, rule);
  const counts = `${requests} requests${counted === rounds ? '' : ' after the warm-up'}`;
  if (outcome === 'unreliable') {
    const where = `which ends the check (latency_check.rounds is ${rule.rounds})`;
    return { passed: false, close: false, pooled, reason: `${failed} of ${counts} failed, ${where}: ${error}` };
  }
  const found =
    `p${percentile} latency was ${pooled.latency === null ? 'not measured' : `${distinctFrom(figure, limit)} s`}, ` +
    `with ${within} of ${counts} within the limit of ${limit} s (latency_check.limit)` +
    (failed > 0 ? ` and ${failed} failed (${error})` : '');
  const surely = `with ${asPercent(confidence)} confidence`;
  if (outcome === null) return { passed: null, pooled, reason: `${found}: no verdict yet` };
  if (outcome !== 'close') {
    return { passed: outcome === 'within', close: false, pooled, reason: `${found}: shown ${outcome} it ${surely}` };
  }
  const how = `${max_requests} requests (latency_check.max_requests) showed neither side ${surely}`;
  const reason = `${found}: a close call. ${how}, so that figure decided`;
  return { passed: figure <= limit, close: true, pooled, reason };
}

function sentIn(rounds: readonly Requests[]): number {
  return rounds.reduce((sum, { latencies, failed }) => sum + latencies.length + failed, 0);
}

/** A failed request is one of those `over` the limit. */
function countsOf(rounds: readonly Requests[], limit: number): Counts {
  let within = 0;
  for (const { latencies } of rounds) for (const seconds of latencies) if (seconds <= limit) within++;
  return { within, over: sentIn(rounds) - within };
}

/** Three digits, or as many as it takes not to print "3.5 s is over 3.5 s". */
function distinctFrom(figure: number, limit: number): number {
  const rounded = [3, 4, 5, 6].map((digits) => Number(figure.toPrecision(digits)));
  return rounded.find((each) => each !== limit) ?? figure;
}

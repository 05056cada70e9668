import { createHash } from 'node:crypto';
import { judgeCheck, planRound, summarizeRound } from '../domain/latency.js';
import type { LatencyRound } from '../domain/record.js';
import { sideShown } from '../domain/sequential-test.js';
import { settingsFile, type LatencyCheckSettings } from '../domain/settings.js';
import type { Figure } from './figures.js';

const RUNS = 4000;
const CONFIDENCE = 0.95;
/** Each model's true share of requests within the limit. */
const SHARES = [0.3, 0.5, 0.6, 0.65, 0.69, 0.7, 0.75, 0.8, 0.9, 0.99];
/** Of the log-logistic latencies. At 8, p90 is 1.3 times the median. Only the five-request rule depends on it. */
const SHAPE = 8;

interface Run {
  outcome: 'passed' | 'failed' | 'undecided';
  requests: number;
}

/** Both rules of the latency check, on simulated models whose truth is known. */
export function* latencyRule(): Generator<Figure> {
  const rules = { 'Five requests': {}, 'Confidence 95%': { confidence: CONFIDENCE } };
  for (const [name, latency_check] of Object.entries(rules)) {
    const rule = settingsFile.parse({ latency_check }).latency_check;
    for (const share of SHARES) {
      const runs = Array.from({ length: RUNS }, (_, run) => check(rule, model(share, rule.limit, run)));
      yield* figuresOf(`${name}, ${share} within`, runs, share, rule);
    }
  }
}

function* figuresOf(label: string, runs: Run[], share: number, rule: LatencyCheckSettings): Generator<Figure> {
  const bound = rule.confidence === undefined ? undefined : 100 * (1 - rule.confidence);
  const rate = (outcome: Run['outcome'], wrong: boolean): Figure => ({
    name: `${label}: ${wrong ? 'wrongly ' : ''}${outcome}`,
    samples: [(100 * runs.filter((run) => run.outcome === outcome).length) / runs.length],
    unit: '%',
    atMost: wrong ? bound : undefined,
  });
  // Exactly at the limit neither side can be shown, so both verdicts count as errors.
  yield rate('passed', share <= rule.percentile / 100);
  yield rate('failed', share >= rule.percentile / 100);
  if (rule.confidence !== undefined) yield rate('undecided', false);
  yield { name: `${label}: used`, samples: runs.map(({ requests }) => requests), unit: 'requests' };
}

/** The loop of the workflow and its activity, with `request` in place of an engine. */
function check(rule: LatencyCheckSettings, request: () => number): Run {
  const rounds: LatencyRound[] = [];
  for (;;) {
    const { requests, settledBy } = planRound(rounds, rule);
    const latencies: number[] = [];
    while (latencies.length < requests && !settledBy({ latencies, failed: 0 })) latencies.push(request());
    const round = summarizeRound(latencies, [], rule.percentile);
    const { passed } = judgeCheck(rounds, round, rule);
    rounds.push(round);
    if (passed === null) continue;
    const all = rounds.flatMap((each) => each.latencies);
    return { outcome: passed ? 'passed' : failureOf(all, rule), requests: all.length };
  }
}

function failureOf(latencies: number[], { limit, percentile, confidence }: LatencyCheckSettings): Run['outcome'] {
  if (confidence === undefined) return 'failed';
  const within = latencies.filter((seconds) => seconds <= limit).length;
  return sideShown({ within, over: latencies.length - within }, { percentile, confidence }) ? 'failed' : 'undecided';
}

/** Independent latencies, `share` of them within `limit`. A run's are the same under both rules, and on every machine. */
function model(share: number, limit: number, run: number): () => number {
  const odds = (chance: number): number => chance / (1 - chance);
  let request = 0;
  return () => {
    const uniform = createHash('sha256').update(`${share}:${run}:${request++}`).digest().readUInt32BE() / 2 ** 32;
    return limit * (odds(uniform) / odds(share)) ** (1 / SHAPE);
  };
}

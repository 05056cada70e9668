import { createHash } from 'node:crypto';
import { summarizeRound } from '../domain/latency/rounds.js';
import { judgeCheck, planRound } from '../domain/latency/rules.js';
import type { LatencyRound } from '../domain/submission/record.js';
import { settingsFile, type LatencyCheckSettings } from '../domain/settings/file.js';
import type { Figure } from './figures.js';

const RUNS = 4000;
/** Each model's true share of requests within the limit, and the default rule's target for how often it passes. */
const SHARES: [share: number, target?: Pick<Figure, 'atMost' | 'atLeast'>][] = [
  [0.3],
  [0.5, { atMost: 1 }],
  [0.6, { atMost: 5 }],
  [0.65],
  [0.7],
  [0.75],
  [0.8, { atLeast: 95 }],
  [0.9, { atLeast: 99 }],
  [0.99],
];
/** Of the log-logistic latencies. At 8, p90 is 1.3 times the median. */
const SHAPE = 8;
const COLD_REQUESTS = 5;
const COLD_SLOWDOWN = 3;
/** The chance that a request is on the same side of the limit as the one before, whatever the share says. */
const SPELL_PERSISTENCE = 0.8;

/** Gives the latencies of one run's requests in turn, as multiples of the limit. */
type Model = (share: number, random: () => number) => () => number;

const independent: Model = (share, random) => () => latencyAt(random(), share);

const coldStart: Model = (share, random) => {
  let sent = 0;
  return () => latencyAt(random(), share) * (sent++ < COLD_REQUESTS ? COLD_SLOWDOWN : 1);
};

const inSpells: Model = (share, random) => {
  let isFast = random() < share;
  return () => {
    if (random() >= SPELL_PERSISTENCE) isFast = random() < share;
    return latencyAt(isFast ? random() * share : share + random() * (1 - share), share);
  };
};

const MODELS = { independent, 'slow first round': coldStart, 'in spells': inSpells };

interface Run {
  passed: boolean;
  close: boolean;
  requests: number;
}

/** Both rules of the latency check, on simulated models whose truth is known. */
export function* latencyRule(): Generator<Figure> {
  for (const [name, model] of Object.entries(MODELS)) {
    for (const latency_check of [{}, { rule: 'best_round' }]) {
      const rule = settingsFile.parse({ latency_check }).latency_check;
      const isDefault = rule.rule === 'evidence';
      for (const [share, target] of SHARES) {
        const runs = Array.from({ length: RUNS }, (_, run) => check(rule, model(share, seeded(`${share}:${run}`))));
        const percent = (key: 'passed' | 'close'): number[] => [(100 * runs.filter((run) => run[key]).length) / RUNS];
        const label = `${rule.rule}, ${name}, ${share} within`;
        // The targets count on requests that tell more than the one before them did.
        const held = isDefault && model !== inSpells && target;
        yield { name: `${label}: passed`, samples: percent('passed'), unit: '%', ...held };
        if (!isDefault) continue;
        yield { name: `${label}: close`, samples: percent('close'), unit: '%' };
        yield { name: `${label}: used`, samples: runs.map(({ requests }) => requests), unit: 'requests', atMost: 100 };
      }
    }
  }
}

/** The loop of the workflow and its activity, with `request` in place of an engine. */
function check(rule: LatencyCheckSettings, request: () => number): Run {
  const rounds: LatencyRound[] = [];
  for (;;) {
    const { requests, settledBy } = planRound(rounds, rule);
    const latencies: number[] = [];
    while (latencies.length < requests && !settledBy({ latencies, failed: 0 })) latencies.push(rule.limit * request());
    const round = summarizeRound(latencies, [], rule.percentile);
    const { passed, close = false } = judgeCheck(rounds, round, rule);
    rounds.push(round);
    if (passed !== null) return { passed, close, requests: rounds.flatMap((each) => each.latencies).length };
  }
}

/** The latency that `quantile` of all requests are within, for a model that has `share` within 1. */
function latencyAt(quantile: number, share: number): number {
  const odds = (chance: number): number => chance / (1 - chance);
  return (odds(quantile) / odds(share)) ** (1 / SHAPE);
}

/** Uniform numbers that are the same under both rules, and on every machine. */
function seeded(seed: string): () => number {
  let drawn = 0;
  return () => createHash('sha256').update(`${seed}:${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}

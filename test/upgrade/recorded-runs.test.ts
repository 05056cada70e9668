import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { serviceName, submissionId } from '../../domain/submission/ids.js';
import { summarizeRound } from '../../domain/latency/rounds.js';
import { judgeCheck } from '../../domain/latency/rules.js';
import { settingsFile } from '../../domain/settings/file.js';
// Figures from five public run logs of Chai Research's Chaiverse, whose pipeline Slipway re-creates.
import runs from '../fixtures/recorded-runs.json' with { type: 'json' };

const gate = settingsFile.parse({ latency_check: { rule: 'best_round', limit: 3.5 } }).latency_check;

it('has five runs with eight rounds', () => {
  expect(runs.map(({ rounds }) => rounds.length)).toEqual([1, 3, 1, 2, 1]);
});

describe.each(runs)('$model_repo', (run) => {
  it('gets its recorded id and service name', () => {
    const id = submissionId(run.model_repo, run.version, createHash('sha256').update(run.model_repo).digest('hex'));
    expect([id, serviceName(id)]).toEqual([run.submission_id, run.service_name]);
  });

  it('gets its recorded percentiles', () => {
    for (const { latencies, percentiles, mean } of run.rounds) {
      const round = summarizeRound(latencies, [], gate.percentile);
      expect(round.mean).toBeCloseTo(mean, 12);
      expect(Object.keys(round.percentiles)).toEqual(Object.keys(percentiles));
      for (const [rank, value] of Object.entries(percentiles)) expect(round.percentiles[rank]).toBeCloseTo(value, 12);
    }
  });

  it('gets its recorded verdict, in its last round and no sooner', () => {
    const rounds = run.rounds.map(({ latencies }) => summarizeRound(latencies, [], 70));
    const verdicts = rounds.map((round, n) => judgeCheck(rounds.slice(0, n), round, gate).passed);
    expect(verdicts).toEqual([...run.rounds.slice(1).map(() => null), run.passed]);
  });
});

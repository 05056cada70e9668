import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { modelSize } from '../../domain/support/figures.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import { serviceName, submissionId } from '../../domain/submission/ids.js';
import { summarizeRound } from '../../domain/latency/rounds.js';
import { judgeCheck } from '../../domain/latency/rules.js';
import { effectOf, SIGNALS } from '../../domain/submission/signals.js';
import { parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { canMove, STATUSES } from '../../domain/submission/status.js';

describe('ids', () => {
  it('fit in 32 characters and give a name that Kubernetes takes, for any repo', () => {
    const anyRepo = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 80 });
    const property = fc.property(anyRepo, fc.integer({ min: 1, max: 1e6 }), (repo, version) => {
      const id = submissionId(repo, version, createHash('sha256').update(repo).digest('hex'));
      expect(id).toMatch(/^[a-z0-9][a-z0-9_-]{3,31}$/);
      expect(serviceName(id)).toMatch(/^[a-z][a-z0-9-]{0,40}[0-9]$/);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('read well for a folder with spaces and accents', () => {
    expect(submissionId(repoNameOf(parseSourceRef('/runs/Café 7/')), 1, '0')).toBe('local-cafe-7_v1');
  });
});

describe('a source', () => {
  it.each([
    ['owner/name', { type: 'hub', repo: 'owner/name' }],
    ['owner/name@refs/pr/3', { type: 'hub', repo: 'owner/name', revision: 'refs/pr/3' }],
    ['https://huggingface.co/owner/name/tree/v2?x=1', { type: 'hub', repo: 'owner/name', revision: 'v2' }],
    ['hf.co/owner/name/', { type: 'hub', repo: 'owner/name' }],
    ['/a b/model.gguf', { type: 'disk', path: '/a b/model.gguf' }],
  ])('reads %s', (text, ref) => expect(parseSourceRef(text)).toEqual(ref));

  it.each(['a/b/c', 'a/..', './here', 'a/b@', 'a/b@../x', 'ftp://x/y', 'https://huggingface.co/datasets/a/b', 'a b/c'])(
    'refuses %s',
    (text) => expect(() => parseSourceRef(text)).toThrow(/Give/),
  );
});

describe('a latency verdict', () => {
  const gate = { rule: 'best_round', percentile: 70, limit: 3.5, rounds: 1 };

  it('fails a fast round with one failed request', () => {
    expect(judgeCheck([], summarizeRound([0.1, 0.1], ['refused'], 70), gate)).toEqual({
      passed: false,
      reason: '1 of 3 requests failed in round 1 of 1: refused',
    });
  });

  it('passes at the limit, and shows enough digits just over it', () => {
    expect(judgeCheck([], summarizeRound([3.5], [], 70), gate).passed).toBe(true);
    expect(judgeCheck([], summarizeRound([3.5002], [], 70), gate).reason).toMatch(
      /3\.5002 s .* over the limit of 3\.5 s/,
    );
  });
});

it('never lets a signal ask for a change of status that is not allowed', () => {
  const moves = STATUSES.flatMap((status) =>
    SIGNALS.flatMap((signal) => {
      const effect = effectOf(signal, { status });
      return effect.outcome === 'applied' ? [[status, signal, effect.to, canMove(status, effect.to)].join(' ')] : [];
    }),
  );
  expect(moves).toEqual([
    'pending cancel cancelled true',
    'pending teardown torndown true',
    'deployed deactivate inactive true',
    'deployed teardown torndown true',
    'inactive redeploy pending true',
    'inactive teardown torndown true',
  ]);
});

describe('generation parameters', () => {
  const within = (tokens: number, chosen = {}) => resolveGenerationParams(chosen, { tokens, limitedBy: 'the context' });

  it('shrink their default limits to the context, around what was chosen', () => {
    expect(within(8192)).toMatchObject({ max_input_tokens: 1024, max_output_tokens: 64, stopping_words: ['\n'] });
    expect(within(1024)).toMatchObject({ max_input_tokens: 960, max_output_tokens: 64 });
    expect(within(64)).toMatchObject({ max_input_tokens: 32, max_output_tokens: 32 });
    expect(within(1024, { max_input_tokens: 1000 })).toMatchObject({ max_output_tokens: 24 });
  });

  it('refuse chosen limits that do not fit', () => {
    expect(() => within(512, { max_output_tokens: 512 })).toThrow(/more than the context \(512 tokens\)/);
  });
});

it('rounds a model size', () => {
  expect([24_096_691_200, 999_900_000, 134_515_008, 120_000].map(modelSize)).toEqual(['24B', '1B', '135M', '120K']);
});

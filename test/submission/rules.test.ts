import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { modelSize } from '../../domain/support/figures.js';
import { serviceName, submissionId } from '../../domain/submission/ids.js';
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

it('rounds a model size', () => {
  expect([24_096_691_200, 999_900_000, 134_515_008, 120_000].map(modelSize)).toEqual(['24B', '1B', '135M', '120K']);
});

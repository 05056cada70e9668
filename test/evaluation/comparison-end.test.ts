import { expect, test } from 'vitest';
import { endComparison } from '../../activities/evaluation/comparison-end.js';

test('a comparison that ends before Temporal has started its model still cancels that', async () => {
  const comparison = { comparison_id: 'compare-1', status: 'running', models: ['a_v1'], borrowed: { a_v1: 0 } };
  const records = {
    comparisons: {
      get: () => comparison,
      list: () => [comparison],
      update: (_, change) => Object.assign(comparison, change(comparison)),
    },
    evaluations: { under: () => [] },
    submissions: { get: (id) => ({ id, status: 'pending', phase: 0, stages: [] }) },
  };
  const inboxes = new Map();
  const temporal = {
    startSubmission: ({ id }) => inboxes.set(id, []),
    signal: (id, signal) => Boolean(inboxes.get(id)?.push(signal)),
  };
  await endComparison({ records, temporal }, { comparison_id: 'compare-1', status: 'cancelled', reason: 'Cancelled' });
  expect([comparison.status, inboxes.get('a_v1')]).toEqual(['cancelled', ['cancel', 'deactivate']]);
});

import { expect, test } from 'vitest';
import { endComparison } from '../../activities/evaluation/comparison-end.js';
import { openSite } from '../inference/site.js';
import { ticketsOf } from './support.js';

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

test('a cancel that Temporal does not take is answered as an outage', async () => {
  const { api } = await openSite();
  await api.addExamples('tickets', ticketsOf({ bug: 2 }));
  const { comparison_id } = await api.startComparison({ on: 'tickets', models: [{ model_repo: 'acme/model' }] });
  await expect(api.cancelComparison(comparison_id)).rejects.toMatchObject({
    status: 503,
    code: 'temporal_unavailable',
  });
});

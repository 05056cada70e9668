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

test('a comparison that is refused at its last model leaves none of the others submitted', async () => {
  const { api } = await openSite({ max_pending: 2 });
  await api.addExamples('tickets', ticketsOf({ bug: 2 }));
  const models = ['a', 'b', 'c'].map((name) => ({ model_repo: `acme/${name}` }));
  await expect(api.startComparison({ on: 'tickets', models })).rejects.toMatchObject({ code: 'too_many_pending' });
  expect(await api.list()).toEqual([]);
});

test('a comparison that cannot be recorded leaves no model submitted', async () => {
  const { api, records } = await openSite();
  await api.submit({ model_repo: 'acme/a' });
  const { model_repo, developer_uid, request, gate } = await records.submissions.get('acme-a_v1');
  const die = () => expect.unreachable('The server died');
  const recording = records.comparisons.createWithModels(
    'compare-1',
    [{ model_repo, developer_uid, request, gate }],
    9,
    die,
  );
  await expect(recording).rejects.toThrow('The server died');
  expect(await records.submissions.ids()).toEqual(['acme-a_v1']);
});

import { expect, it, vi } from 'vitest';
import { mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();

it('tries a delivery again after a fault, and ends with its verdict', async () => {
  const delivery = { webhook: 'all', submission_id: 'acme-model_v1', cursor: 7 };
  const gone = { ok: false, reason: 'It answered 410' };
  const deliverWebhook = vi.fn().mockRejectedValueOnce(new Error('It answered 503')).mockResolvedValue(gone);
  const run = await temporal.start('webhook', [delivery], { deliverWebhook });
  expect(await run.handle.result()).toEqual(gone);
  expect(run.inputsOf('deliverWebhook')).toEqual([delivery, delivery]);
});

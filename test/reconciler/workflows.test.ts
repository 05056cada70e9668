import { expect, it } from 'vitest';
import { mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();

it('a run of the reconciler keeps watch for five minutes, and its result lists what it did', async () => {
  const run = await temporal.start('reconciler', [], { reconcile: () => ({ notes: ['Removed an orphan'] }) });
  expect(await run.handle.result()).toEqual({ notes: ['Removed an orphan'] });
  expect(run.inputsOf('reconcile')).toMatchObject([{ seconds: 300 }]);
});

it('its dry run only plans', async () => {
  const plan = { held_back: ['remove the orphan stranger'] };
  const run = await temporal.start('reconcilerDryRun', [], { planReconciliation: () => plan });
  expect(await run.handle.result()).toEqual(plan);
  expect(run.names()).toEqual(['planReconciliation']);
});

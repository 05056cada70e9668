import { describe, expect, it } from 'vitest';
import { until } from '../support/until.js';
import { held, mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();

describe.concurrent('the capacity workflow', () => {
  it('looks at the queue as it starts, and once more for all the wakes that came while it looked', async () => {
    const grantClaims = held({ waiting: false });
    const run = await temporal.start('capacity', [], { grantClaims });
    await run.called('grantClaims');
    await run.handle.signal('wake');
    await run.handle.signal('wake');
    grantClaims.release();
    await run.called('grantClaims', 2);
    await until('it is at rest', async () => {
      const { raw } = await run.handle.describe();
      return !raw.pendingActivities?.length && !raw.pendingWorkflowTask;
    });
    expect(run.inputsOf('grantClaims')).toHaveLength(2);
  });

  it('keeps looking while a claim waits, also after it has continued as new', async () => {
    const run = await temporal.start('capacity', [], { grantClaims: () => ({ waiting: true }) });
    const { runId } = await run.handle.describe();
    await until('it has continued as new', async () => (await run.handle.describe()).runId !== runId);
    await run.called('grantClaims', run.calls.length + 1);
    run.mocks.grantClaims = () => ({ waiting: false });
  });
});

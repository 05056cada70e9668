import { describe, expect, it } from 'vitest';
import { givesUp, hangs, mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();

describe.concurrent('a run of battles', () => {
  const ref = { run_id: 'run-1' };

  it.each([
    ['passes', () => ({ ok: true }), { status: 'done' }],
    ['is refused', () => ({ ok: false, reason: 'No judge' }), { status: 'failed', reason: 'No judge' }],
    ['gives up', givesUp('No records'), { status: 'failed', reason: 'No records' }],
  ])('records its end when the fighting %s', async (_, fightBattles, end) => {
    const run = await temporal.start('battleRun', [ref], { fightBattles });
    await run.handle.result();
    expect(run.inputsOf('endBattleRun')).toEqual([{ run_id: 'run-1', ...end }]);
  });

  it('is recorded as cancelled once the fighting has stopped', async () => {
    const run = await temporal.start('battleRun', [ref], { fightBattles: hangs });
    await run.called('fightBattles');
    await run.handle.cancel();
    expect(await run.closing()).toBe('CANCELLED');
    expect(run.inputsOf('endBattleRun')).toMatchObject([{ status: 'cancelled' }]);
    expect(run.runningAt('endBattleRun')).toEqual([]);
  });
});

it("a review's result lists what it did", async () => {
  const run = await temporal.start('arenaReview', [], { reviewModels: () => ({ notes: ['Promoted one'] }) });
  expect(await run.handle.result()).toEqual({ notes: ['Promoted one'] });
});

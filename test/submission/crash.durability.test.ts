/** @module-tag extended */
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { PIPELINE_STAGES } from '../../domain/submission/status.js';
import { stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { submitAndHold } from '../support/stages.js';

const rig = new Rig();

beforeAll(() => rig.open());
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  for (const { submission_id } of await rig.api.list()) await rig.api.signalAndWait(submission_id, 'teardown');
  expect(await rig.leftovers()).toEqual([]);
});

/** The record of a run that nothing disturbed. One that was held in its latency check had a failure in its warm-up. */
async function expectUndisturbed(id: string, heldIn?: string) {
  const record = await rig.reaches(id, 'deployed');
  expect(record.stages.map(({ name, outcome }) => [name, outcome])).toEqual(
    PIPELINE_STAGES.map((name) => [name, 'done']),
  );
  expect(record.latency_check!.rounds.map(({ failed, latencies }) => [failed, failed + latencies.length])).toEqual(
    heldIn === 'latency_check'
      ? [
          [1, 5],
          [0, 5],
          [0, 5],
          [0, 3],
        ]
      : [
          [0, 5],
          [0, 5],
        ],
  );
  expect(await rig.statusesOf(id)).toEqual(['pending', 'deployed']);
  expect(rig.engines()).toHaveLength(1);
  expect(rig.jobs()).toEqual([]);
  const lines = await rig.lines(id, /^(?!started$|done in)/);
  expect(lines).toEqual([...new Set(lines)]);
}

describe.each(['SIGTERM', 'SIGKILL'] as const)('%s to the worker', (signal) => {
  it.each(['convert', 'deploy', 'latency_check'] as const)('during %s changes nothing', async (stage) => {
    const { id, repo, release } = await submitAndHold(rig, stage);
    const jobs = rig.jobs();
    const engines = rig.engines();
    const firstRound = (await rig.api.get(id)).latency_check?.rounds[0];

    expect(await rig.stop('worker', signal)).toBe(signal === 'SIGTERM' ? 0 : null);
    expect([rig.jobs(), rig.engines()]).toEqual([jobs, engines]);
    // After SIGTERM the work ends with no worker there. After SIGKILL the next worker finds it still under way.
    if (signal === 'SIGTERM') {
      release();
      await until('the job has ended', () => rig.jobs().length === 0);
    }
    await rig.start('worker');
    if (signal === 'SIGKILL') {
      await until('the next worker has re-attached', async () => {
        const { raw } = await rig.temporal.workflow.getHandle(id).describe();
        return raw.pendingActivities?.some(({ attempt, lastStartedTime }) => attempt! > 1 && lastStartedTime);
      });
      release();
    }

    await expectUndisturbed(id, stage);
    expect(rig.hub.requests.filter((request) => request.repo === repo && request.kind === 'weights')).toHaveLength(1);
    expect(await rig.lines(id, /^Converting acme/)).toHaveLength(1);
    expect(await rig.lines(id, /^Stored /)).toHaveLength(1);
    expect(rig.engineSaw(id, 'start')).toHaveLength(1);
    if (firstRound) expect((await rig.api.get(id)).latency_check!.rounds[0]).toEqual(firstRound);
  });
});

it('resumes a conversion whose job was killed', async () => {
  const { id, release } = await submitAndHold(rig, 'convert');
  process.kill(rig.jobs()[0]!.pid, 'SIGKILL');
  await rig.logs(id, /job was ended by SIGKILL/);
  release();
  await rig.reaches(id, 'deployed');
  expect(await rig.lines(id, /^Resuming with [1-9]/)).toHaveLength(1);
});

it('voids a round during which the engine was killed', async () => {
  const { id, release } = await submitAndHold(rig, 'latency_check');
  const [engine] = rig.engines();
  // The next engine counts from 1 again, and must not fail its second request.
  rig.engineRules({ holdRequest: 8 });
  process.kill(engine!.pid, 'SIGKILL');
  await rig.logs(id, /is void/);
  release();
  await expectUndisturbed(id, 'latency_check');
  expect(await rig.lines(id, /Round 2 is void, because the engine stopped/)).toHaveLength(1);
});

it('voids a round during which the worker was frozen, and takes no second result from it when it wakes', async () => {
  const { id, release } = await submitAndHold(rig, 'latency_check');
  process.kill(rig.pidOf('worker'), 'SIGSTOP');
  release();
  await until('Temporal has given the attempt up', async () => {
    const { raw } = await rig.temporal.workflow.getHandle(id).describe();
    return raw.pendingActivities?.some(({ attempt }) => attempt! > 1);
  });
  process.kill(rig.pidOf('worker'), 'SIGCONT');
  await expectUndisturbed(id, 'latency_check');
  // The woken attempt finds either that it has stalled, and says so, or first that it has been given up.
  expect((await rig.lines(id, /Round 2 is void, because the worker stalled/)).length).toBeLessThan(2);
  const { rounds } = (await rig.api.get(id)).latency_check!;
  const counted = rounds.reduce((sum, { failed, latencies }) => sum + failed + latencies.length, 0);
  expect(rig.engineSaw(id, 'request').length, 'The stalled request is sent again').toBeGreaterThan(counted);
});

it('goes on when Temporal and the server are killed too, and starts what was submitted meanwhile', async () => {
  const { id, release } = await submitAndHold(rig, 'convert');
  await rig.stop('temporal', 'SIGKILL');
  await rig.restart('server', 'SIGKILL');
  const meanwhile = await rig.submit();
  expect(await rig.lines(meanwhile, /Temporal did not start the run/)).toHaveLength(1);
  await expect(rig.api.signal(id, 'cancel')).rejects.toMatchObject({ status: 503, code: 'temporal_unavailable' });
  release();
  await rig.start('temporal');

  await rig.reaches(meanwhile, 'deployed');
  await rig.api.signalAndWait(meanwhile, 'teardown');
  await expectUndisturbed(id);
});

describe('a deployed engine', () => {
  it('is brought back when it dies, until it has died too often', async () => {
    const id = await rig.deploy();
    for (let deaths = 1; deaths < 5; deaths++) {
      process.kill(rig.engines()[0]!.pid, 'SIGKILL');
      await rig.logs(id, /The engine is back/, deaths);
      expect(await rig.api.get(id)).toMatchObject({ status: 'deployed', health: 'healthy' });
    }
    const reply = await rig.api.chat(id, { chat_history: [{ sender: 'User', message: 'Still there?' }] });
    expect(reply.model_output).not.toBe('');

    process.kill(rig.engines()[0]!.pid, 'SIGKILL');
    expect((await rig.reaches(id, 'inactive')).status_reason).toMatch(/keeps dying/);
    expect(rig.engines()).toEqual([]);
  });

  it('has not died when `down` stopped it, however often', async () => {
    const id = await rig.deploy();
    for (let stops = 1; stops <= 6; stops++) {
      await stopAllWorkloads(rig.home);
      await rig.logs(id, /The engine is back/, stops);
    }
    expect(await rig.statusesOf(id)).toEqual(['pending', 'deployed']);
  });

  it('shows as unhealthy while it is being brought back, and can be torn down then', async () => {
    const id = await rig.deploy();
    rig.engineRules({ holdStart: true });
    process.kill(rig.engines()[0]!.pid, 'SIGKILL');
    await until('it is unhealthy', async () => (await rig.api.get(id)).health === 'unhealthy');
    await expect(rig.api.checkModel(id)).rejects.toMatchObject({ status: 503, code: 'model_unavailable' });
    expect((await rig.api.signalAndWait(id, 'teardown')).submission.status).toBe('torndown');
  });
});

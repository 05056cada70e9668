import { describe, expect, it } from 'vitest';
import { MAX_REPLICAS } from '../../domain/submission/signals.js';
import { DEPLOYED, INACTIVE, startSubmission } from '../support/mocked-submission.js';
import { until } from '../support/until.js';
import { givesUp, hangs, held, mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();
const submit = startSubmission.bind(undefined, temporal);

/** Other stages may stand between these. */
const STAGES = ['inspect', 'convert', 'template', 'awaitSlot', 'deploy', 'verify', 'latencyRound'] as const;
const WITH_VERDICTS = STAGES.filter((stage) => stage !== 'template');
const MINUTE = 60_000;

describe.concurrent('the pipeline', () => {
  it('runs the stages in order, on one service, and records the model as deployed', async () => {
    const run = await submit();
    expect(await run.reaches('deployed')).toMatchObject({ reason: 'It is fast enough', actor: 'slipway', phase: 0 });
    expect(run.orderOf(...STAGES, 'cleanUp', 'transition')).toEqual([...STAGES, 'transition']);
    const { lease } = await run.called('deploy');
    expect([...run.inputsOf('verify'), ...run.inputsOf('latencyRound')]).toMatchObject([{ lease }, { lease }]);
    await until('Temporal lists it as deployed', async () => {
      const { typedSearchAttributes } = await run.handle.describe();
      return typedSearchAttributes.get({ name: 'SlipwayStatus', type: 'KEYWORD' }) === 'deployed';
    });
  });

  it.each(WITH_VERDICTS)('stops at a verdict against in %s, cleans up, and only then fails', async (stage) => {
    const run = await submit({ [stage]: () => ({ ok: false, reason: 'It will not do' }) });
    await expect(run.handle.result()).rejects.toMatchObject({
      cause: { type: 'SubmissionFailed', message: 'It will not do' },
    });
    expect(run.names().slice(-3)).toEqual([stage, 'cleanUp', 'transition']);
    expect(run.inputsOf('cleanUp')).toMatchObject([{ to: 'failed', stage_outcome: 'failed' }]);
    expect(run.inputsOf('transition')).toMatchObject([{ to: 'failed', reason: 'It will not do' }]);
  });

  it('fails with the cause when a stage gives up', async () => {
    const run = await submit({ template: givesUp('The records cannot be reached') });
    expect(await run.reaches('failed')).toMatchObject({ reason: 'The records cannot be reached' });
    expect(run.names().slice(-3)).toEqual(['template', 'cleanUp', 'transition']);
  });

  it('measures latency until a round decides', async () => {
    const run = await submit({
      latencyRound: ({ round }) => (round < 3 ? { ok: true } : { ok: true, passed: false, reason: 'p70 was 9 s' }),
    });
    expect(await run.reaches('failed')).toMatchObject({ reason: 'Latency check failed: p70 was 9 s' });
    expect(run.inputsOf('latencyRound').map(({ round }) => round)).toEqual([1, 2, 3]);
  });

  it('deploys a judge without a latency check', async () => {
    const run = await submit({}, { gate: { judge: true } });
    await run.reaches('deployed');
    expect(run.orderOf('verify', 'latencyRound')).toEqual(['verify']);
  });
});

describe.concurrent('in the middle of a stage', () => {
  it.each([
    ['cancel', 'convert', 'cancelled', 'Cancelled by ada: wrong branch'],
    ['teardown', 'deploy', 'torndown', 'Torn down by ada: wrong branch'],
  ])('%s stops %s, waits until it has stopped, and cleans up', async (signal, stage, status, reason) => {
    const run = await submit({ [stage]: hangs });
    await run.called(stage as 'convert');
    await run.handle.signal(signal, { actor: 'ada', reason: 'wrong branch' });
    expect(await run.handle.result()).toEqual({ status, reason });
    expect(
      run
        .names()
        .filter((name) => name !== 'markUnused')
        .slice(-3),
    ).toEqual([stage, 'cleanUp', 'transition']);
    expect(run.runningAt('cleanUp')).toEqual([]);
    expect(run.inputsOf('cleanUp')).toMatchObject([{ to: status, stage_outcome: 'cancelled' }]);
  });

  it("Temporal's Cancel cleans up, records the status, and closes the workflow as cancelled", async () => {
    const run = await submit({ deploy: hangs });
    await run.called('deploy');
    await run.handle.cancel();
    expect(await run.closing()).toBe('CANCELLED');
    expect(run.runningAt('cleanUp')).toEqual([]);
    expect(run.inputsOf('transition')).toMatchObject([{ to: 'cancelled', actor: 'temporal' }]);
  });

  it("Temporal's Cancel does not cut a clean-up short", async () => {
    const cleanUp = held();
    const run = await submit({ cleanUp }, { state: DEPLOYED });
    await run.handle.signal('teardown');
    await run.called('cleanUp');
    await run.handle.cancel();
    await until('the workflow has seen the Cancel', async () => {
      const { events } = await run.handle.fetchHistory();
      const cancel = events!.findIndex((event) => event.workflowExecutionCancelRequestedEventAttributes);
      return events!.slice(cancel).some((event) => event.workflowTaskCompletedEventAttributes);
    });
    cleanUp.release();
    expect(await run.handle.result()).toMatchObject({ status: 'torndown' });
    const { events } = await run.handle.fetchHistory();
    expect(events!.filter((event) => event.activityTaskCancelRequestedEventAttributes)).toEqual([]);
  });

  it('a signal that does not apply is answered, and the stage goes on', async () => {
    const deploy = held();
    const run = await submit({ deploy });
    await run.called('deploy');
    for (const signal of ['deactivate', 'redeploy', 'profile']) await run.handle.signal(signal, { request_id: signal });
    await run.called('answerSignal', 3);
    deploy.release();
    await run.reaches('deployed');
    expect(run.inputsOf('answerSignal')).toMatchObject([
      { request_id: 'deactivate', outcome: 'dropped' },
      { request_id: 'redeploy', outcome: 'unchanged' },
      { request_id: 'profile', outcome: 'dropped' },
    ]);
    expect(run.inputsOf('deploy')).toHaveLength(1);
  });
});

describe.concurrent('signals', () => {
  it('are taken in the order of their coming, even before the first task', async () => {
    // Taken name by name, in any order of names, these would end otherwise.
    const signals = ['redeploy', 'deactivate', 'deactivate', 'redeploy', 'cancel', 'teardown', 'redeploy'];
    const run = await submit(
      { convert: hangs },
      {
        state: DEPLOYED,
        async beforeFirstTask(handle) {
          for (const [index, signal] of signals.entries()) await handle.signal(signal, { request_id: `#${index}` });
        },
      },
    );
    await run.handle.result();
    expect(run.inputsOf('transition')).toMatchObject([
      { request_id: '#1', to: 'inactive' },
      { request_id: '#3', to: 'pending' },
      { request_id: '#4', to: 'inactive' },
      { request_id: '#5', to: 'torndown' },
    ]);
    expect(run.inputsOf('answerSignal')).toMatchObject([
      { request_id: '#0', outcome: 'unchanged' },
      { request_id: '#2', outcome: 'unchanged' },
      { request_id: '#6', outcome: 'dropped' },
    ]);
  });

  it('clean up once when one is repeated, and answer the repeat before the workflow closes', async () => {
    const cleanUp = held();
    const run = await submit({ cleanUp }, { state: DEPLOYED });
    await run.handle.signal('teardown');
    await run.handle.signal('teardown');
    cleanUp.release();
    await run.handle.result();
    expect(run.orderOf('cleanUp', 'transition', 'answerSignal')).toEqual(['cleanUp', 'transition', 'answerSignal']);
    expect(run.inputsOf('answerSignal')).toMatchObject([{ signal: 'teardown', outcome: 'unchanged' }]);
  });

  it('take a model that is in use away only by force', async () => {
    const markUnused = () => ({ users: ['the alias production'], seconds_left: 0 });
    const run = await submit({ markUnused }, { state: DEPLOYED });
    await run.handle.signal('deactivate');
    await run.handle.signal('teardown');
    await run.handle.signal('teardown', { force: true });
    await run.handle.result();
    const refusal = { outcome: 'dropped', message: expect.stringContaining('in use by the alias production') };
    expect(run.inputsOf('answerSignal')).toMatchObject([refusal, refusal]);
    expect(run.statuses()).toEqual(['torndown']);
  });

  it('force their way only past the users who were known when they were sent', async () => {
    const users = ['the pin of ines', 'the alias production'];
    const run = await submit({ markUnused: () => ({ users, seconds_left: 0 }) }, { state: DEPLOYED });
    await run.handle.signal('teardown', { force: true, force_past: users.slice(0, 1) });
    await run.handle.signal('teardown', { force: true, force_past: users });
    await run.handle.result();
    expect(run.inputsOf('answerSignal')).toMatchObject([
      { outcome: 'dropped', message: expect.stringContaining('in use by the alias production.') },
    ]);
  });

  it("from the arena count only in the phase that it looked at, and not as a person's", async () => {
    const run = await submit({}, { state: DEPLOYED });
    await run.handle.signal('teardown', { actor: 'arena', phase: 0 });
    await run.handle.signal('deactivate', { actor: 'arena', phase: 1 });
    await run.called('transition');
    expect(run.statuses()).toEqual(['inactive']);
    expect(run.inputsOf('markUnused')).toMatchObject([{ automatic: true }]);
  });

  it('from a person who saw another phase are dropped, with an answer', async () => {
    const run = await submit({}, { state: DEPLOYED });
    await run.handle.signal('teardown', { actor: 'ines', seen_phase: 0, request_id: 'late' });
    await run.handle.signal('deactivate', { actor: 'ines', seen_phase: 1 });
    await run.called('transition');
    expect(run.statuses()).toEqual(['inactive']);
    expect(run.inputsOf('answerSignal')).toMatchObject([
      { outcome: 'dropped', request_id: 'late', message: expect.stringContaining('it is now deployed') },
    ]);
  });

  it('scale by a number or an object, and say what is wrong with any other input', async () => {
    const run = await submit({}, { state: DEPLOYED });
    for (const input of [2, { replicas: 3 }, 0, 1.5, MAX_REPLICAS + 1, 'many', null]) {
      await run.handle.signal('scale', input);
    }
    await run.called('answerSignal', 5);
    expect(run.inputsOf('scale')).toMatchObject([2, 3].map((replicas) => ({ replicas, lease: DEPLOYED.lease })));
    for (const { message } of run.inputsOf('answerSignal')) expect(message).toMatch(/give the replicas/);
  });

  it('leave the model deployed when scaling gives up', async () => {
    const run = await submit({ scale: givesUp('The cluster cannot be reached') }, { state: DEPLOYED });
    await run.handle.signal('scale', 2);
    expect((await run.called('answerSignal')).message).toMatch(/ask again: The cluster cannot be reached/);
    expect(run.statuses()).toEqual([]);
  });

  it('are applied again when the record turns out to be ahead of the workflow', async () => {
    const run = await submit({}, { state: DEPLOYED });
    const usual = run.mocks.transition!;
    const ahead = { ...INACTIVE, phase: 4, reason: 'Deactivated', measuring: [] };
    run.mocks.transition = (change) => (change.phase < ahead.phase ? ahead : usual(change));
    await run.handle.signal('teardown');
    expect(await run.handle.result()).toMatchObject({ status: 'torndown' });
    expect(run.inputsOf('cleanUp').map(({ phase }) => phase)).toEqual([1, 4]);
  });

  it('do not grow a history for ever: the workflow continues as new, with its state', async () => {
    const run = await submit({}, { state: DEPLOYED });
    const { runId } = await run.handle.describe();
    for (let sent = 0; sent < 25; sent++) await run.handle.signal('redeploy');
    await until('it has continued as new', async () => (await run.handle.describe()).runId !== runId);
    await run.handle.signal('scale', 2);
    expect(await run.called('scale')).toMatchObject({ phase: DEPLOYED.phase, lease: DEPLOYED.lease });
    expect(run.inputsOf('answerSignal')).toHaveLength(25);
  });
});

describe.concurrent('a redeploy', () => {
  it('runs all but the inspection again, on a new service', async () => {
    const run = await submit();
    await run.reaches('deployed');
    await run.handle.signal('deactivate');
    await run.handle.signal('redeploy');
    await run.called('transition', 4);
    expect(run.statuses()).toEqual(['deployed', 'inactive', 'pending', 'deployed']);
    expect(run.orderOf(...STAGES, 'cleanUp')).toEqual([...STAGES, 'cleanUp', ...STAGES.slice(1)]);
    expect(new Set(run.inputsOf('deploy').map(({ lease }) => lease)).size).toBe(2);
  });

  it('that fails leaves the model inactive, and able to try again', async () => {
    const run = await submit({ deploy: () => ({ ok: false, reason: 'Out of memory' }) }, { state: INACTIVE });
    await run.handle.signal('redeploy');
    expect(await run.reaches('inactive')).toMatchObject({ reason: 'Out of memory' });
    expect(run.inputsOf('cleanUp')).toMatchObject([{ to: 'inactive', stage_outcome: 'failed' }]);
    delete run.mocks.deploy;
    await run.handle.signal('redeploy');
    await run.reaches('deployed');
  });
});

describe.concurrent('a repair', () => {
  const died = () => ({ ok: true, died: true });
  const deathsAgo = (...minutes: number[]) => minutes.map((ago) => Date.now() - ago * MINUTE);

  /** A repair that is asked for during another counts as done by it, so this asks until one more has begun. */
  function repairOf(run: Awaited<ReturnType<typeof submit>>, times: number) {
    return until(`repair ${times} has begun`, async () => {
      const input = run.inputsOf('repair')[times - 1];
      if (!input) await run.handle.signal('repair');
      return input;
    });
  }

  it('is told to give up at the fifth death in ten minutes', async () => {
    const run = await submit({ repair: died }, { state: { ...DEPLOYED, deaths: deathsAgo(11, 3, 2, 1) } });
    expect(await repairOf(run, 1)).toMatchObject({ lease: DEPLOYED.lease, give_up: false });
    expect(await repairOf(run, 2)).toMatchObject({ give_up: true, excess_deaths: 0 });
    expect(await repairOf(run, 3)).toMatchObject({ give_up: true, excess_deaths: 1 });
  });

  it('counts no death when it finds the engine alive', async () => {
    const repair = () => ({ ok: true, died: false });
    const run = await submit({ repair }, { state: { ...DEPLOYED, deaths: deathsAgo(3, 2, 1) } });
    expect(await repairOf(run, 2)).toMatchObject({ give_up: false });
  });

  it('that fails leaves the model inactive', async () => {
    const run = await submit({ repair: () => ({ ok: false, reason: 'It keeps dying' }) }, { state: DEPLOYED });
    await run.handle.signal('repair');
    expect(await run.reaches('inactive')).toMatchObject({ reason: 'It keeps dying', actor: 'slipway' });
    expect(run.names()).toEqual(['repair', 'cleanUp', 'transition']);
  });

  it('gives way to a teardown', async () => {
    const run = await submit({ repair: hangs }, { state: DEPLOYED });
    await repairOf(run, 1);
    await run.handle.signal('teardown');
    expect(await run.handle.result()).toMatchObject({ status: 'torndown' });
    expect(run.runningAt('cleanUp')).toEqual([]);
  });

  it('follows by itself when a run replaces one that Temporal lost', async () => {
    const standing = () => ({ ...DEPLOYED, lease: 'from-the-record', reason: 'It passed', measuring: [] });
    const run = await submit({ standing }, { state: { ...DEPLOYED, lease: undefined, recovering: true } });
    expect(await run.called('repair')).toMatchObject({ lease: 'from-the-record' });
    expect(run.names()).toEqual(['standing', 'repair']);
  });
});

describe.concurrent('automatic deactivation', () => {
  it('follows an evaluation, but not a redeploy of the evaluated model', async () => {
    const run = await submit({}, { state: { evaluate_only: true } });
    expect(await run.reaches('inactive')).toMatchObject({ reason: 'It was submitted only to be evaluated' });
    await run.handle.signal('redeploy');
    await run.called('transition', 4);
    // Each answer shows that the workflow has been round its loop, where a deactivation would have come first.
    for (const times of [1, 2]) {
      await run.handle.signal('redeploy');
      await run.called('answerSignal', times);
    }
    expect(run.statuses()).toEqual(['deployed', 'inactive', 'pending', 'deployed']);
    expect(run.inputsOf('markUnused')).toHaveLength(1);
  });

  it('under deployed_ttl is put off while the model has a user or a recent request', async () => {
    const uses = [
      { users: ['the alias production'], seconds_left: 0 },
      { users: [], seconds_left: 0.1 },
      { users: [], seconds_left: 0 },
    ];
    const run = await submit({ markUnused: () => uses.shift() }, { gate: { deployed_ttl: 0.2 } });
    expect((await run.reaches('inactive')).reason).toBe('It was not used for 0.2 s (deployed_ttl)');
    expect(run.inputsOf('markUnused')).toMatchObject(Array(3).fill({ automatic: true, idle: 0.2 }));
  });

  it('waits on a timer of the length of deployed_ttl', async () => {
    const run = await submit({}, { gate: { deployed_ttl: 3600 } });
    await run.reaches('deployed');
    const timer = await until('a timer has started', async () => {
      const { events } = await run.handle.fetchHistory();
      return events!.find((event) => event.timerStartedEventAttributes)?.timerStartedEventAttributes;
    });
    expect(Number(timer.startToFireTimeout!.seconds)).toBe(3600);
    expect(run.inputsOf('markUnused')).toEqual([]);
  });
});

describe.concurrent('a dry run', () => {
  const input = { model_repo: 'acme/model' } as never;

  it('gives the plan, and calls nothing else', async () => {
    const plan = { ok: true, found: { engine: 'llama.cpp' } };
    const run = await temporal.start('dryRun', [input], { planSubmission: () => plan });
    expect(await run.handle.result()).toEqual(plan);
    expect(run.calls).toMatchObject([{ name: 'planSubmission', input }]);
  });

  it('gives an outage as a verdict', async () => {
    const run = await temporal.start('dryRun', [input], { planSubmission: givesUp('The Hub is down') });
    expect(await run.handle.result()).toEqual({ ok: false, reason: 'The Hub is down' });
  });
});

import { describe, expect, it } from 'vitest';
import type { Measurement } from '../../domain/measurement/kinds.js';
import { DEPLOYED, startSubmission } from '../support/mocked-submission.js';
import { until } from '../support/until.js';
import { givesUp, hangs, held, mockedWorkflows, type Mocks } from '../support/workflows.js';

const temporal = mockedWorkflows();
const submit = startSubmission.bind(undefined, temporal);
const against = (reason: string) => () => ({ ok: false, reason });

function measure(kind: Measurement, mocks: Mocks) {
  return temporal.start(kind, [{ submission_id: 'acme-model_v1', kind, lease: 'a-lease' }], mocks);
}

describe.concurrent('a profile', () => {
  const isolated = () => ({ isolated: true, levels: 0 });

  it('starts an engine of its own, measures level after level, and removes the engine', async () => {
    const profileLevel = ({ index }) => ({ ok: true, summary: index === 2 ? 'It peaks at 4' : undefined });
    const run = await measure('profile', { placeProfile: isolated, profileLevel });
    expect(await run.handle.result()).toEqual({ outcome: 'done', reason: 'It peaks at 4' });
    const setUp = ['removeStaleProfiler', 'placeProfile', 'templateProfiler', 'deployProfiler'] as const;
    const rest = ['profileLevel', 'profileLevel', 'profileLevel', 'endMeasurement'] as const;
    expect(run.orderOf(...setUp, ...rest)).toEqual([...setUp, ...rest]);
    expect(run.inputsOf('endMeasurement')).toMatchObject([{ outcome: 'done', lease: 'a-lease' }]);
  });

  it('goes on from the levels that it has, on the serving engine when there is no room for another', async () => {
    const placeProfile = () => ({ isolated: false, levels: 2 });
    const run = await measure('profile', { placeProfile, profileLevel: () => ({ ok: true, summary: 'Done' }) });
    await run.handle.result();
    expect(run.orderOf('templateProfiler', 'deployProfiler')).toEqual([]);
    expect(run.inputsOf('profileLevel')).toMatchObject([{ index: 2 }]);
  });

  it.each([
    ['deployProfiler', 'gives a verdict against', against('No room'), 'failed', 'No room'],
    ['profileLevel', 'gives a verdict against', against('It died'), 'failed', 'It died'],
    ['templateProfiler', 'gives up', givesUp('No records'), 'failed', 'No records'],
    ['profileLevel', 'finds its lease revoked', givesUp('Gone', 'Revoked'), 'cancelled', /was stopped/],
  ])('cleans up when %s %s', async (activity, _, mock, outcome, reason) => {
    const run = await measure('profile', { placeProfile: isolated, [activity]: mock });
    expect(await run.handle.result()).toEqual({ outcome, reason: expect.stringMatching(reason) });
    expect(run.names().slice(-2)).toEqual([activity, 'endMeasurement']);
    expect(run.inputsOf('endMeasurement')).toMatchObject([{ outcome }]);
  });

  it("cleans up after Temporal's Cancel, once its level has stopped", async () => {
    const run = await measure('profile', { placeProfile: isolated, profileLevel: hangs });
    await run.called('profileLevel');
    await run.handle.cancel();
    expect(await run.closing()).toBe('CANCELLED');
    expect(run.inputsOf('endMeasurement')).toMatchObject([{ outcome: 'cancelled' }]);
    expect(run.runningAt('endMeasurement')).toEqual([]);
  });
});

describe.concurrent('a scoring', () => {
  it.each([
    ['skips', { ok: true, skipped: 'It writes no text' }, { outcome: 'skipped', reason: 'It writes no text' }],
    ['refuses', { ok: false, reason: 'No such file' }, { outcome: 'failed', reason: 'No such file' }],
  ])('asks for no replies when its plan %s it', async (_, planned, result) => {
    const run = await measure('safety', { planScoring: () => planned });
    expect(await run.handle.result()).toEqual(result);
    expect(run.orderOf('scoreReplies', 'endMeasurement')).toEqual(['endMeasurement']);
  });

  it('fails with the cause when its judge does', async () => {
    const run = await measure('safety', { scoreReplies: against('The judge cannot start') });
    expect(await run.handle.result()).toEqual({ outcome: 'failed', reason: 'The judge cannot start' });
  });
});

describe.concurrent("a submission's measurements", () => {
  const both = { measure: ['profile', 'safety'] } satisfies { measure: Measurement[] };

  it('run side by side once it is deployed, and stop before it is cleaned up', async () => {
    const run = await submit({ profileLevel: hangs, scoreReplies: hangs }, both);
    await Promise.all([run.called('profileLevel'), run.called('scoreReplies')]);
    await run.handle.signal('teardown');
    await run.handle.result();
    expect(run.names().lastIndexOf('endMeasurement')).toBeLessThan(run.names().indexOf('cleanUp'));
    expect(run.runningAt('cleanUp')).toEqual([]);
    const ends = new Set(run.inputsOf('endMeasurement').map(({ kind, outcome }) => `${kind} ${outcome}`));
    expect(ends).toEqual(new Set(['profile cancelled', 'safety cancelled']));
  });

  it('stop on cancel, which leaves the model deployed', async () => {
    const run = await submit({ scoreReplies: hangs }, { state: DEPLOYED });
    await run.handle.signal('score');
    await run.called('scoreReplies');
    await run.handle.signal('cancel');
    expect((await run.called('answerSignal')).message).toMatch(/Stopped measuring it.*It stays deployed/);
    expect(await run.called('endMeasurement')).toMatchObject({ kind: 'safety', outcome: 'cancelled' });
    expect(run.statuses()).toEqual([]);
  });

  it('are not begun twice, when the record says that one is under way', async () => {
    const run = await submit({ measureAgain: () => false }, { state: DEPLOYED });
    await run.handle.signal('profile');
    await run.handle.signal('teardown');
    await run.handle.result();
    const { events } = await run.handle.fetchHistory();
    expect(events!.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toEqual([]);
  });

  it('are cleaned up by the submission when they are terminated, and do not fail it', async () => {
    const run = await submit({ profileLevel: hangs }, { state: DEPLOYED });
    await run.handle.signal('profile');
    await run.called('profileLevel');
    await temporal.client().workflow.getHandle(`${run.id}-profile`).terminate();
    const ended = await run.called('endMeasurement');
    expect(ended).toMatchObject({ outcome: 'failed', reason: expect.stringMatching(/ended early in Temporal/) });
    await run.handle.signal('teardown');
    await run.handle.result();
    expect(run.statuses()).toEqual(['torndown']);
  });

  it('deactivate a model that scores under the minimum, without waiting for its profile', async () => {
    const scoreReplies = () => ({ ok: true, outcome: 'done', reason: 'It scored 0.2', under_minimum: true });
    const run = await submit({ profileLevel: hangs, scoreReplies }, both);
    expect(await run.reaches('inactive')).toMatchObject({ reason: 'It scored 0.2', actor: 'slipway' });
  });

  it('all end before an evaluated model is deactivated', async () => {
    const profileLevel = held({ ok: true, summary: 'Done' });
    const run = await submit({ profileLevel }, { ...both, state: { evaluate_only: true } });
    await until('the scoring has ended', () => run.inputsOf('endMeasurement').length > 0);
    await temporal.client().workflow.getHandle(`${run.id}-safety`).result();
    profileLevel.release();
    await run.reaches('inactive');
    expect(run.inputsOf('endMeasurement').map(({ outcome }) => outcome)).toEqual(['done', 'done']);
    expect(run.names().lastIndexOf('endMeasurement')).toBeLessThan(run.names().indexOf('markUnused'));
  });
});

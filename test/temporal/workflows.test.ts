import { RawValue } from '@temporalio/common';
import { afterAll, describe, expect, it } from 'vitest';
import { Temporal } from '../../client/temporal/index.js';
import { DEPLOYED, startSubmission } from '../support/mocked-submission.js';
import { until } from '../support/until.js';
import { givesUp, held, mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();
const submit = startSubmission.bind(undefined, temporal);
const bytes = (text: string) => new TextEncoder().encode(text);
const GARBLED = RawValue.fromPayload({ metadata: { encoding: bytes('json/plain') }, data: bytes('{"a') });
let ours: Temporal | undefined;

function slipwayClient() {
  const { address } = temporal.client().connection.options as { address: string };
  return (ours ??= new Temporal({ connection: { address }, namespace: 'default', ui: null }));
}

async function eventsOf({ handle }: Awaited<ReturnType<typeof submit>>) {
  return (await handle.fetchHistory()).events ?? [];
}

afterAll(() => ours?.close());

describe.concurrent('a payload that cannot be decoded', () => {
  it('does not keep a signal from its effect', async () => {
    const run = await submit({}, { state: DEPLOYED });
    await run.handle.signal('teardown', GARBLED);
    expect(await run.reaches('torndown')).toMatchObject({ actor: 'temporal' });
  });

  it("is a fault in an activity's result, and is not taken for no result", async () => {
    const run = await submit({ template: () => GARBLED });
    await until('its task has failed', async () =>
      (await eventsOf(run)).some((each) => each.workflowTaskFailedEventAttributes),
    );
    expect(run.names().at(-1)).toBe('template');
    await run.handle.terminate();
  });
});

describe.concurrent('requests for a repair', () => {
  const signalsIn = async (run) =>
    (await eventsOf(run)).filter((each) => each.workflowExecutionSignaledEventAttributes);

  it('are not sent while one is under way, and are sent again afterwards', async () => {
    const repair = held({ ok: true, died: false });
    const run = await submit({ repair }, { state: DEPLOYED });
    const askUntil = (repairs: number) =>
      until('a repair has begun', async () => {
        await slipwayClient().askFor('repair', run.id);
        return run.inputsOf('repair').length >= repairs;
      });
    await askUntil(1);
    for (let asked = 0; asked < 5; asked++) await slipwayClient().askFor('repair', run.id);
    expect(await signalsIn(run)).toHaveLength(1);
    repair.release();
    await askUntil(2);
  });

  it('do not pile up while no worker is there', async () => {
    const beforeFirstTask = async ({ workflowId }) => {
      for (let asked = 0; asked < 5; asked++) await slipwayClient().askFor('repair', workflowId);
    };
    expect(await signalsIn(await submit({}, { state: DEPLOYED, beforeFirstTask }))).toEqual([]);
  });
});

describe.concurrent('a programming error', () => {
  const bug = givesUp('Slipway has a bug', 'Bug');

  it.each([
    ['markUnused', 'deactivate'],
    ['measureAgain', 'score'],
  ])('in %s fails the %s that met it, and leaves the model deployed', async (activity, signal) => {
    const run = await submit({ [activity]: bug, answerSignal: bug }, { state: DEPLOYED });
    await run.handle.signal(signal);
    expect(await run.called('answerSignal')).toMatchObject({
      signal,
      outcome: 'dropped',
      message: 'Slipway has a bug',
    });
    await run.handle.signal('teardown', { force: true });
    await run.reaches('torndown');
    expect(run.statuses()).toEqual(['torndown']);
  });
});

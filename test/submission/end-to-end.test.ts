import { afterAll, beforeAll, expect, it } from 'vitest';
import { submissionRecord } from '../../domain/submission/record.js';
import { PIPELINE_STAGES } from '../../domain/submission/status.js';
import { Rig } from '../support/rig.js';

// The quick tier's one run with nothing mocked. Any other belongs to the integration suite.
const rig = new Rig();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };

beforeAll(() => rig.open());
afterAll(() => rig.close());

it('takes a model from the Hub to a reply, and back to nothing', async () => {
  const repo = await rig.newRepo();
  const id = await rig.deploy({ model_repo: repo, model_name: 'first', labels: { run: 'a' } });

  const record = submissionRecord.strict().parse(await rig.api.get(id));
  expect(record).toMatchObject({ display_name: 'first', health: 'healthy', stage: null, kind: 'chat' });
  expect(record).toMatchObject({ model_repo: repo, quantization: 'q8_0', throughput_3p7s: null });
  expect(record.revision).toMatch(/^[0-9a-f]{40}$/);
  expect(record.stages).toMatchObject(PIPELINE_STAGES.map((name) => ({ name, outcome: 'done' })));
  expect(record.latency_check).toMatchObject({
    passed: true,
    percentile: 70,
    rounds: [{ failed: 0 }, { failed: 0 }],
  });
  expect(record.latency_check!.rounds[0]!.latencies).toHaveLength(5);
  expect(rig.engines()).toHaveLength(1);

  const reply = await rig.api.chat(id, hello);
  expect(reply.model_input).toContain('Hello');
  expect(reply.model_output).not.toBe('');

  expect((await rig.api.signalAndWait(id, 'teardown')).submission).toMatchObject({
    status: 'torndown',
    status_actor: 'admin',
    artifact_uri: null,
    health: null,
  });
  expect(await rig.leftovers()).toEqual([]);
  expect(await rig.closing(id)).toBe('COMPLETED');
  await expect(rig.api.chat(id, hello)).rejects.toMatchObject({
    status: 409,
    message: expect.stringMatching(/torndown/),
  });
});

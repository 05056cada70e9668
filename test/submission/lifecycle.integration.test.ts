import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { PIPELINE_STAGES } from '../../domain/submission/status.js';
import { submissionRecord } from '../../domain/submission/record.js';
import { writeTinyCheckpoint } from '../../jobs/tiny-checkpoint/index.js';
import { makeBrokenCheckpoint, makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = new Rig();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const outcomes = (record) => record.stages.map(({ name, outcome }) => `${name} ${outcome}`);

beforeAll(() => rig.open({}, { HF_TOKEN: HUB_TOKEN }));
afterAll(() => rig.close());
afterEach(async () => {
  rig.engineRules({});
  for (const { submission_id } of await rig.api.list()) await rig.api.signalAndWait(submission_id, 'teardown');
  expect(await rig.leftovers()).toEqual([]);
});

describe('a submission', () => {
  it('takes a GPT-2 from the Hub to a reply', async () => {
    const id = await rig.deploy({ model_repo: await rig.newRepo({ architecture: 'gpt2' }) });
    const record = submissionRecord.strict().parse(await rig.api.get(id));
    expect(outcomes(record)).toEqual(PIPELINE_STAGES.map((name) => `${name} done`));
    expect(record).toMatchObject({ kind: 'chat', quantization: 'q8_0', latency_check: { passed: true } });
    expect((await rig.api.chat(id, hello)).model_output).not.toBe('');
  });

  it('is checked with fresh prompts, its own parameters and no prompt cache', async () => {
    const generation_params = {
      temperature: 0.3,
      top_k: 7,
      min_p: 0.2,
      max_output_tokens: 9,
      stopping_words: ['zz', 'zz'],
    };
    const id = await rig.deploy({ generation_params, formatter: 'vicuna' });
    const requests = rig.engineSaw(id, 'request').map(({ body }) => body);
    expect(new Set(requests.map(({ prompt }) => prompt.join())).size).toBe(10);
    for (const request of requests) {
      expect(request).toMatchObject({ temperature: 0.3, top_k: 7, min_p: 0.2, n_predict: 9, stop: ['zz'] });
    }
    expect(await rig.lines(id, /request \d: .*\(0 cached\)/)).toHaveLength(10);
    expect((await rig.api.chat(id, hello)).model_input).toMatch(/User: Hello\n### Response:\nAssistant:$/);
  });

  it('is deactivated and redeployed on the same artifact', async () => {
    const id = await rig.deploy();
    const stored = rig.stored();
    await rig.api.signalAndWait(id, 'deactivate', { reason: 'the night' });
    expect(await rig.api.get(id)).toMatchObject({
      status: 'inactive',
      status_reason: expect.stringMatching(/by admin: the night/),
    });
    expect(rig.engines()).toEqual([]);
    expect(rig.stored()).toEqual(stored);

    await rig.api.signalAndWait(id, 'redeploy');
    const record = await rig.reaches(id, 'deployed');
    const again = PIPELINE_STAGES.filter((name) => name !== 'inspect');
    expect(outcomes(record).slice(PIPELINE_STAGES.length)).toEqual(
      again.map((name) => `${name} ${name === 'convert' ? 'cached' : 'done'}`),
    );
    expect(record.latency_check!.rounds).toHaveLength(2);
    expect(rig.engineSaw(id, 'request')).toHaveLength(20);
    expect(rig.engines()).toHaveLength(1);
  });

  it('goes back to inactive when a redeploy fails or is cancelled', async () => {
    const id = await rig.deploy();
    await rig.api.signalAndWait(id, 'deactivate');
    rig.engineRules({ missingModel: true });
    await rig.api.signalAndWait(id, 'redeploy');
    expect(await rig.api.settled(id)).toMatchObject({
      status: 'inactive',
      status_reason: expect.stringMatching(/The engine exited/),
    });

    rig.engineRules({ holdStart: true });
    await rig.api.signalAndWait(id, 'redeploy');
    expect((await rig.api.signalAndWait(id, 'cancel')).submission.status).toBe('inactive');
    expect(rig.stored()).toContainEqual(expect.stringMatching(/manifest\.json$/));
  });

  it('takes a folder, and a ready GGUF as it is', async () => {
    const fromFolder = await rig.api.get(
      await rig.deploy({ model_repo: await makeCheckpoint(rig.root, { seed: 900 }) }),
    );
    expect(fromFolder.model_repo).toMatch(/^local\/checkpoint-/);
    const gguf = new URL(`${fromFolder.artifact_uri}/model.gguf`);

    const id = await rig.deploy({ model_repo: decodeURIComponent(gguf.pathname), repo_name: 'ready' });
    expect(id).toBe('local-ready_v1');
    const copy = new URL(`${(await rig.api.get(id)).artifact_uri}/model.gguf`);
    expect(copy.href).not.toBe(gguf.href);
    expect(readFileSync(copy).equals(readFileSync(gguf))).toBe(true);
  });

  it('converts a folder again when its files have changed, and not otherwise', async () => {
    const model_repo = await makeCheckpoint(rig.root, { seed: 901 });
    const deploy = async () => rig.api.get(await rig.deploy({ model_repo }));
    const [first, again] = await Promise.all([deploy(), deploy()]);
    expect(again.artifact_uri).toBe(first.artifact_uri);
    await writeTinyCheckpoint(model_repo, { seed: 902 });
    const changed = await deploy();
    expect(changed.artifact_uri).not.toBe(first.artifact_uri);
    expect(changed.stages[1]).toMatchObject({ name: 'convert', outcome: 'done' });
  });

  it('keeps the Hub token out of its history, record, log and every file', async () => {
    const id = await rig.deploy();
    expect(rig.hub.requests.at(-1)!.authorization).toBe(`Bearer ${HUB_TOKEN}`);
    const files = readdirSync(rig.root, { recursive: true, encoding: 'utf8' }).map((file) => join(rig.root, file));
    expect(files).toContain(join(rig.root, 'temporal.db'));
    // The databases hold the history, the record and the log.
    const holders = files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(HUB_TOKEN));
    expect(holders).toEqual([]);
    expect(historyToJSON(await rig.temporal.workflow.getHandle(id).fetchHistory())).toContain('latencyRound');
  });
});

describe('signals', () => {
  const viaCli = (...args: string[]) =>
    execFileSync(rig.tools.temporal, ['workflow', ...args, '--disable-config-file', '--address', rig.temporalAddress], {
      env: { HOME: rig.root },
      encoding: 'utf8',
    });

  it("work from Temporal's CLI, with no payload or a foolish one", async () => {
    const id = await rig.deploy();
    viaCli('signal', '-w', id, '--name', 'deactivate');
    expect(await rig.reaches(id, 'inactive')).toMatchObject({ status_actor: 'temporal' });
    viaCli('signal', '-w', id, '--name', 'no-such-signal');
    viaCli('signal', '-w', id, '--name', 'cancel', '--input', '{}', '--input-meta', 'encoding=json/protobuf');
    viaCli('signal', '-w', id, '--name', 'redeploy', '--input', '[1, {"actor": null}]');
    await rig.reaches(id, 'deployed');
    const query = `SlipwayStatus = 'deployed' AND SlipwayModel = '${(await rig.api.get(id)).model_repo}'`;
    await until('the index has the status', () => viaCli('list', '--query', query).includes(id));
    viaCli('signal', '-w', id, '--name', 'teardown', '--input', '"bored"');
    expect(await rig.reaches(id, 'torndown')).toMatchObject({ status_reason: 'Torn down by temporal: bored' });
  });

  it('succeed when repeated, and are logged and dropped where they do not apply', async () => {
    rig.engineRules({ holdStart: true });
    const id = await rig.submit();
    expect(await rig.api.signalAndWait(id, 'deactivate')).toMatchObject({
      outcome: 'dropped',
      message: expect.stringMatching(/not deployed yet/),
    });
    rig.engineRules({});
    await rig.reaches(id, 'deployed');
    expect((await rig.api.signalAndWait(id, 'cancel')).outcome).toBe('unchanged');

    const thrice = await Promise.all([1, 2, 3].map(() => rig.api.signalAndWait(id, 'teardown')));
    expect(thrice.map(({ outcome }) => outcome).sort()).toEqual(['applied', 'unchanged', 'unchanged']);
    await expect(rig.api.signal(id, 'redeploy')).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/Resubmit/),
    });
    expect(await rig.statusesOf(id)).toEqual(['pending', 'deployed', 'torndown']);
  });

  it('wait while no worker is up, and then apply in order', async () => {
    const old = await rig.deploy();
    await rig.stop('worker', 'SIGTERM');
    for (const signal of ['deactivate', 'redeploy', 'cancel', 'teardown'] as const) await rig.api.signal(old, signal);
    const fresh = await rig.submit();
    for (const signal of ['teardown', 'cancel'] as const) await rig.api.signal(fresh, signal);
    await rig.start('worker');

    await rig.reaches(old, 'torndown');
    expect(await rig.statusesOf(old)).toEqual(['pending', 'deployed', 'inactive', 'pending', 'inactive', 'torndown']);
    await rig.reaches(fresh, 'torndown');
  });

  it('still work after a reset has put the workflow behind its record', async () => {
    const id = await rig.deploy();
    for (const signal of ['deactivate', 'redeploy'] as const) await rig.api.signalAndWait(id, signal);
    await rig.reaches(id, 'deployed');
    const engines = rig.engines();
    viaCli('reset', '-w', id, '--type', 'FirstWorkflowTask', '--reason', 'test', '--reapply-exclude', 'All');
    await until('it has caught up', async () => {
      const { events } = await rig.temporal.workflow.getHandle(id).fetchHistory();
      return events!.some((event) => event.upsertWorkflowSearchAttributesEventAttributes);
    });
    expect(rig.engines()).toEqual(engines);
    expect((await rig.api.signalAndWait(id, 'deactivate')).submission.status).toBe('inactive');
  });
});

describe('a model that cannot work', () => {
  it.each([
    ['pickle-only', /safetensors/],
    ['unknown-architecture', /WalrusForCausalLM/],
  ] as const)('is failed at once, with its name, when %s', async (damage, advice) => {
    rig.hub.addRepo(`acme/${damage}`, await makeBrokenCheckpoint(rig.root, damage));
    const id = await rig.submit({ model_repo: `acme/${damage}` });
    const record = await rig.reaches(id, 'failed');
    expect(record.status_reason).toContain(`acme/${damage}`);
    expect(record.status_reason).toMatch(advice);
    expect(outcomes(record)).toEqual(['inspect failed']);
    expect(await rig.lines(id, /Trying again/)).toEqual([]);
    expect(await rig.closing(id)).toBe('FAILED');
  });

  it('is failed, and never retried, when it is missing or gated', async () => {
    const missing = await rig.reaches(await rig.submit({ model_repo: 'acme/nothing' }), 'failed');
    expect(missing.status_reason).toContain('acme/nothing');

    const repo = await rig.newRepo();
    rig.hub.failNext(403, 1, { 'x-error-code': 'GatedRepo' }, 'config');
    const gated = await rig.reaches(await rig.submit({ model_repo: repo }), 'failed');
    expect(gated.status_reason).toMatch(new RegExp(`${repo} is gated`));
  });

  it('is failed before conversion when its token limits do not fit its context', async () => {
    const record = await rig.reaches(await rig.submit({ generation_params: { max_input_tokens: 30_000 } }), 'failed');
    expect(record.status_reason).toMatch(/max_input_tokens \(30000\).*context/);
    expect(outcomes(record)).toEqual(['inspect failed']);
  });
});

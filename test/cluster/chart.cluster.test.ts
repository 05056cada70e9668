import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { PIPELINE_STAGES } from '../../domain/submission/status.js';
import type { SubmissionInput } from '../../client/api.js';
import { SEVERAL_PARTS } from '../support/checkpoints.js';
import { ensurePostgres } from '../support/postgres.js';
import { processesWith } from '../support/processes.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { eventually, run } from './support/cluster.js';
import { Installation } from './support/installation.js';

const site = new Installation();
const STAGES = [...PIPELINE_STAGES, 'profile'];
const SHORT = { generation_params: { max_input_tokens: 64, max_output_tokens: 4 } } satisfies Partial<SubmissionInput>;

// Each kind of pod needs a label on the node, so a test can keep that kind from starting.
type Kind = 'worker' | 'job' | 'model';
const labelOf = (kind: Kind) => `${site.namespace}-${kind}`;
const selectorOf = (kind: Kind) => ({ [labelOf(kind)]: 'admitted' });
const admit = (...kinds: Kind[]) =>
  site.kubectl(['label', 'node/node', '--overwrite', ...kinds.map((kind) => `${labelOf(kind)}=admitted`)]);
const bar = (kind: Kind) => site.kubectl(['label', 'node/node', `${labelOf(kind)}-`]);

const SETTINGS = {
  kubernetes: { jobs: { cpu: 0.05, node_selector: selectorOf('job') } },
  hardware: {
    small: { cpu: 0.05, node_selector: selectorOf('model') },
    gpu: { cpu: 0.05, gpus: 1, memory: '1GiB' },
  },
  default_hardware: 'small',
  capacity: { gpus: 1 },
};
const MEASURING = {
  ...SETTINGS,
  quality_check: { tokens: 256, max_kl_divergence: 10, min_top_token_agreement: 0 },
  profile: { levels: [2], samples: 8, input_tokens: 32 },
};
const STRATEGIES = '--output=jsonpath={.items[*].spec.strategy.type}';
const WORKER = { nodeSelector: selectorOf('worker') };

beforeAll(async () => {
  await admit('worker', 'job', 'model');
  await site.open(MEASURING, { worker: WORKER });
});
afterAll(() => site.close());
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') console.error(await site.report());
  await admit('worker', 'job', 'model');
  await site.tearDownAll();
  expect(await site.leftovers()).toEqual([]);
  expect(site.apiRequests().filter(({ status }) => status === 403)).toEqual([]);
});

it('takes an uploaded adapter through a Job to a pod, profiles it, chats with it, and leaves nothing', async () => {
  const file = join(site.root, 'adapter.json');
  writeFileSync(file, JSON.stringify({ ...SHORT, model_repo: await makeAdapter(site.root, await site.newRepo()) }));
  const { submission_id: id } = JSON.parse(await site.cli('submit', '-f', file, '--wait', 'none', '--json'));
  await site.reaches(id, 'deployed');
  await expectMeasured(id);
  expect(await site.cli('chat', id, 'Hello')).toMatch(/\S/);
  const [pod, ...others] = await site.pods('model');
  expect([pod!.spec!.serviceAccountName, others]).toEqual(['slipway-workloads', []]);
  expect(await site.stored()).toContainEqual(expect.stringMatching(/^bases\/.*-0$/));

  await site.cli('teardown', id);
  expect((await site.api.get(id)).status).toBe('torndown');
  await site.api.removeUpload((await site.api.listUploads()).uploads[0]!.upload_id);
  expect(await site.leftovers()).toEqual([]);

  const requests = site.apiRequests().map(({ account, verb, resource }) => `${account} ${verb} ${resource}`);
  expect(requests).toEqual(expect.arrayContaining(['slipway-worker create jobs', 'slipway-server watch services']));
});

it('lets two models take turns on one GPU, each waking for its request', async () => {
  const request = {
    ...SHORT,
    model_repo: await site.newRepo(),
    hardware: 'gpu',
    skip_profile: true,
    skip_scoring: true,
  };
  const first = await site.deploy(request);
  const second = await site.deploy(request);
  for (const [asked, other] of [
    [first, second],
    [second, first],
  ]) {
    expect((await site.api.get(asked)).sleep).toMatchObject({ state: 'asleep' });
    expect((await site.api.chat(asked, { chat_history: [] })).model_name).toBe(asked);
    expect([(await site.pods('model')).length, (await site.api.get(other)).status]).toEqual([1, 'deployed']);
  }
});

it("comes to the same end with the worker's pod deleted in each stage", async () => {
  // Convert: the job ends while there is no worker.
  let weights = site.hub.hold('weights');
  await bar('model');
  const id = await site.submit({ ...SHORT, model_repo: await site.newRepo(SEVERAL_PARTS) });
  await site.logs(id, /^[1-9]\d*%.* MB$/);
  const converted = await withoutWorker(id, 'convert', async () => {
    weights.release();
    return logOf(await podOf('job', 'Succeeded'));
  });

  // Deploy: the pod starts while there is no worker.
  const { metadata: served } = await podOf('model', 'Pending');
  weights = site.hub.hold('weights');
  await withoutWorker(id, 'deploy', async () => {
    await admit('model');
    await podOf('model', 'Running');
  });

  // Verify: the next worker finds the quality job still running.
  await weights.held;
  const verified = logOf(await podOf('job', 'Running'));
  const deleted = await withoutWorker(id, 'verify', () => Date.now());
  await eventually("the next worker reads the job's log", () =>
    site.apiRequests().some(({ resource, time }) => resource === 'pods/log' && time > deleted),
  );

  // Latency check: a request is in flight.
  let thaw = freezeNewestEngine();
  await bar('job');
  weights.release();
  await eventually('the check is under way', async () => (await site.api.get(id)).stage === 'latency_check');
  await withoutWorker(id, 'latency_check', thaw);

  // Profile: a level is being measured.
  await podOf('job', 'Pending');
  thaw = freezeNewestEngine();
  await admit('job');
  await podOf('job', 'Running');
  await withoutWorker(id, null, async () => {
    expect((await site.api.get(id)).profile!.outcome).toBeNull();
    thaw();
  });

  await expectMeasured(id);
  expect((await site.pods('model')).map(({ metadata }) => metadata!.uid)).toEqual([served!.uid]);
  expect(await site.cli('chat', id, 'Hello')).toMatch(/\S/);
  await expectLogged(id, 'convert', converted);
  await expectLogged(id, 'verify', await verified);
  const created = site.apiRequests().filter(({ verb, resource }) => verb === 'create' && resource === 'jobs');
  expect(created.filter(({ time }) => time > Date.parse(String(served!.creationTimestamp)))).toHaveLength(2);

  // Teardown: the model's pod is still there.
  const finalize = (finalizers: string[]) =>
    site.kubectl([
      'patch',
      'pod',
      served!.name!,
      '--type=merge',
      '--patch',
      JSON.stringify({ metadata: { finalizers } }),
    ]);
  await finalize(['example.com/held']);
  await site.api.signal(id, 'teardown');
  await eventually('the pod is being deleted', async () => (await site.pods('model'))[0]!.metadata!.deletionTimestamp);
  await withoutWorker(id, null, async () => {
    await finalize([]);
    expect((await site.api.get(id)).status).not.toBe('torndown');
  });
  await site.reaches(id, 'torndown');
  expect(await site.leftovers()).toEqual([]);
  const statuses = (await site.events(id)).flatMap((event) => (event.type === 'status' ? [event.status] : []));
  expect(statuses).toEqual(['pending', 'deployed', 'torndown']);
});

it(
  'gives one GPU to two submissions in turn, across an upgrade to two workers and two servers',
  { tags: ['extended'] },
  async () => {
    const first = await site.deploy({ ...SHORT, hardware: 'gpu' });
    await site.api.measured(first);
    const [before] = await site.pods('model');
    expect(before!.spec!.containers[0]!.resources!.limits).toMatchObject({ 'nvidia.com/gpu': '1' });

    await site.api.pin(first);
    await site.upgrade(SETTINGS, { worker: { ...WORKER, replicas: 2 }, server: { replicas: 2 } });
    const strategies = await site.kubectl(['get', 'deployments', 'slipway-worker', 'slipway-server', STRATEGIES]);
    expect(strategies, 'the image has stayed').toBe('RollingUpdate RollingUpdate');
    const second = await site.submit({ ...SHORT, hardware: 'gpu' });
    const waiting = await eventually('the second waits', async () =>
      (await site.api.get(second)).waiting.find(({ place }) => place !== null),
    );
    expect(waiting).toMatchObject({ stage: 'deploy', place: 1, waits_for: expect.stringMatching(/GPU/i) });
    expect((await site.pods('model')).map(({ metadata }) => metadata!.uid)).toEqual([before!.metadata!.uid]);
    expect(await site.cli('chat', first, 'Hello')).toMatch(/\S/);

    await site.api.signalAndWait(first, 'deactivate', { force: true });
    const { quality_check } = await site.reaches(second, 'deployed');
    expect(quality_check, 'the new settings have none').toBeNull();
    expect(await site.lines(second, /Insufficient/)).toEqual([]);
    expect(await site.cli('chat', second, 'Hello')).toMatch(/\S/);
  },
);

it(
  'brings a model back from a dump of the records, in a cluster that has lost it',
  { tags: ['extended'] },
  async () => {
    const id = await site.deploy(SHORT);
    await site.api.measured(id);
    const programs = join(await ensurePostgres(), 'bin');
    const dump = join(site.root, 'slipway.dump');

    await site.upgrade(SETTINGS, { worker: { replicas: 0 }, server: { replicas: 0 } });
    await run(join(programs, 'pg_dump'), ['--format', 'custom', '--file', dump, site.databaseUrl]);
    await run(join(programs, 'psql'), [
      '--command',
      'drop schema public cascade; create schema public',
      site.databaseUrl,
    ]);
    await site.kubectl(['delete', 'leases', '--selector', 'slipway/installation=slipway']);
    await eventually('its objects are gone', async () => (await site.get('deployments,services,pods')).length === 0);

    await run(join(programs, 'pg_restore'), ['--no-owner', '--dbname', site.databaseUrl, dump]);
    await site.upgrade(SETTINGS);
    await site.logs(id, /The engine is back/);
    expect(await site.cli('chat', id, 'Hello')).toMatch(/\S/);
  },
);

async function expectMeasured(id: string) {
  const record = await site.api.measured(id);
  expect(record.stages.map(({ name, outcome }) => [name, outcome])).toEqual(STAGES.map((name) => [name, 'done']));
  expect(record).toMatchObject({
    status: 'deployed',
    tokenizer_check: { passed: true },
    quality_check: { passed: true },
    latency_check: { passed: true },
    profile: { isolated: true },
    latencies: [{ batch_size: 2, samples: 8, failures: 0 }],
  });
}

/** Deletes the worker's pod, and lets the next one start only after `meanwhile`. */
async function withoutWorker<Result>(id: string, stage: string | null, meanwhile: () => Result | Promise<Result>) {
  await bar('worker');
  await site.deletePods('worker');
  expect((await site.api.get(id)).stage).toBe(stage);
  const result = await meanwhile();
  await admit('worker');
  await site.ready('worker');
  return result;
}

function podOf(role: 'job' | 'model', phase: string) {
  return eventually(`a ${role}'s pod is ${phase}`, async () =>
    (await site.pods(role)).find(({ status }) => status!.phase === phase),
  );
}

/** All that a job prints, by the node's own account. */
async function logOf(pod: Awaited<ReturnType<typeof podOf>>) {
  return (await site.kubectl(['logs', '--follow', pod.metadata!.name!])).trimEnd().split('\n');
}

/** The submission's log has each of the job's lines once, in order. */
async function expectLogged(id: string, stage: string, printed: string[]) {
  const said = printed
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type !== 'done')
    .map(({ type, message, done }) => (type === 'log' ? message : done));
  const logged = (await site.events(id))
    .filter((event) => event.source === stage)
    .map((event) => (event.type === 'progress' ? event.done : event.message));
  expect(said.length).toBeGreaterThan(3);
  expect(logged.filter((each) => typeof each === 'number' || said.includes(each))).toEqual(said);
}

/** The tests' processes can see the pods'. Returns what lets it go on. */
function freezeNewestEngine() {
  const { pid } = processesWith('llama-server --model').at(-1)!;
  process.kill(pid, 'SIGSTOP');
  return () => void process.kill(pid, 'SIGCONT');
}

import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { SEVERAL_PARTS } from '../support/checkpoints.js';
import { brokenClasses, quota } from './broken-classes.js';
import { eventually, startApiServer, stopApiServer } from './support/cluster.js';
import { Installation } from './support/installation.js';

const site = new Installation();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
let broken: Awaited<ReturnType<typeof brokenClasses>>;
/** Its artifact is held throughout, so that no other submission of it converts. */
let standing: string;
let model_repo: string;

beforeAll(async () => {
  broken = await brokenClasses();
  const { hardware, values } = broken;
  await site.open(
    { hardware, capacity: { engines: 6 }, deploy: { timeout: '60s' }, reconciler: { interval: '1s' } },
    values,
  );
  model_repo = await site.newRepo();
  standing = await site.deploy({ model_repo });
});
afterEach(async ({ task }) => {
  await startApiServer();
  if (task.result?.state === 'fail') console.log(await site.report());
});
afterAll(async () => {
  broken.close();
  await site.close();
});

const waitsFor = (id: string, pattern: RegExp) =>
  eventually(`${id} waits for ${pattern}`, async () => {
    const { status, status_reason, waiting } = await site.api.get(id);
    if (status === 'failed') throw new Error(status_reason);
    return waiting.find(({ waits_for }) => pattern.test(waits_for));
  });
const reasonOf = async (id: string) => (await site.reaches(id, 'failed')).status_reason;
const podNames = async () => (await site.pods('model')).map(({ metadata }) => metadata!.name);

it('says why a pod does not run, fails a hopeless one early, and waits for a GPU to the deadline', async () => {
  const before = await podNames();
  const submit = (hardware: string) => site.submit({ model_repo, hardware });
  const unschedulable = await submit('unschedulable');
  const unpullable = await submit('unpullable');
  const crashing = await submit('crashing');
  const greedy = await submit('greedy');

  const [node] = await Promise.all([
    waitsFor(unschedulable, /1 Insufficient nvidia.com\/gpu/),
    waitsFor(crashing, /exited with code 1[^]*\/no\/such.gguf/),
    waitsFor(greedy, /out of memory/),
  ]);
  expect(node).toMatchObject({ stage: 'deploy', place: null });
  expect(await site.cli('status', unschedulable)).toMatch(/waiting for a node/);
  expect(await reasonOf(unpullable)).toMatch(/cannot start.*missing:1.*not found/);
  expect(await reasonOf(crashing)).toMatch(/^The engine exited with code 1[^]*\/no\/such.gguf/);
  expect(await reasonOf(greedy)).toMatch(/^The engine ran out of memory \(OOMKilled at a limit of 287Mi\)/);
  expect(await reasonOf(unschedulable)).toMatch(/not ready within 60 s.*Insufficient nvidia.com\/gpu/);
  expect([await podNames(), (await site.api.get(unschedulable)).waiting]).toEqual([before, []]);
});

it('waits for room in a quota, for a job and for a model, and fails a pod that could never fit it', async () => {
  await site.apply(quota({ pods: '3', 'requests.nvidia.com/gpu': '0' }));
  await eventually('the quota counts', async () => (await site.get('resourcequotas', ''))[0].status?.used);
  const job = await site.submit();
  const model = await site.submit({ model_repo });
  expect(await reasonOf(await site.submit({ model_repo, hardware: 'gpu' }))).toMatch(
    /exceeded quota: tight.*nvidia.com\/gpu=0/,
  );
  expect((await waitsFor(job, /exceeded quota: tight.*pods=3/)).stage).toBe('convert');
  expect((await waitsFor(model, /exceeded quota: tight.*pods=3/)).stage).toBe('deploy');

  await site.api.signalAndWait(job, 'teardown');
  await site.kubectl(['delete', 'resourcequota/tight']);
  expect((await site.reaches(model, 'deployed')).waiting).toEqual([]);
  await site.api.signalAndWait(model, 'teardown');
});

it('resumes the upload of a job that is evicted, and waits out an API server that is down', async () => {
  const repo = await site.newRepo(SEVERAL_PARTS);
  const { held, release } = site.hub.hold('weights');
  const id = await site.submit({ model_repo: repo, generation_params: { max_input_tokens: 32, max_output_tokens: 2 } });
  await held;
  await site.logs(id, /^[1-9]\d*%/);
  const { name, namespace } = (await site.pods('job'))[0]!.metadata!;
  const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
  await site.kubectl(['create', '--raw', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, '-f', '-'], eviction);
  await site.logs(id, /^The convert job was evicted/);
  await site.logs(id, /^Resuming with [1-9]/);

  await stopApiServer();
  await site.logs(id, /Cannot reach Kubernetes.*Trying again/);
  expect((await site.api.chat(standing, hello)).model_name).toBe(standing);
  release();
  await startApiServer();
  await site.reaches(id, 'deployed');
  expect(await site.lines(id, /^Resuming/)).toHaveLength(1);
  expect(await site.api.get(standing)).toMatchObject({ status: 'deployed', health: 'healthy' });
  await site.api.signalAndWait(id, 'teardown');
});

it('scales in place, and within the capacity', async () => {
  const [first] = await podNames();
  const engines = async () => (await site.api.capacity()).used.engines;
  await expect(site.cli('scale', standing, '7')).rejects.toThrow(/needs 7 engines, and the limit is 6/);
  expect(await site.cli('scale', standing, '2')).toMatch(/Scaled to 2 replicas/);
  await eventually('both are ready', async () => (await site.get('deployments'))[0].status.readyReplicas === 2);
  expect([await podNames(), await engines()]).toEqual([expect.arrayContaining([first]), 2]);

  await site.temporal.workflow.getHandle(standing).signal('scale', 1);
  await site.logs(standing, /Scaled to 1 replica/);
  expect([(await podNames()).length, await engines(), (await site.api.get(standing)).replicas]).toEqual([1, 1, 1]);
});

it('brings back a deleted Deployment, and cleans up after a terminated workflow, touching nothing else', async () => {
  const name = `${standing.split('_')[0]}-v9`;
  const labels = { 'slipway/installation': 'another' };
  await site.apply({ apiVersion: 'v1', kind: 'Service', metadata: { name, labels }, spec: { ports: [{ port: 80 }] } });
  await site.kubectl(['delete', 'deployment', standing.replace('_', '-')]);
  await site.logs(standing, /The engine is back/);
  expect((await site.api.chat(standing, hello)).model_name).toBe(standing);

  await site.temporal.workflow.getHandle(standing).terminate();
  await site.reaches(standing, 'failed');
  const left = await site.get('leases,jobs,deployments,replicasets,services,pods');
  expect([left.map(({ metadata }) => metadata!.name), await site.records.holds.find()]).toEqual([[name], []]);
});

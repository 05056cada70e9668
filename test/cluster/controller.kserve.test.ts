import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { brokenClasses } from './broken-classes.js';
import { RealKServe } from './real-kserve.js';
import { eventually } from './support/cluster.js';
import { Installation } from './support/installation.js';

const site = new Installation();
const kserve = new RealKServe();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
const generation_params = { max_input_tokens: 64, max_output_tokens: 4 };
let broken: Awaited<ReturnType<typeof brokenClasses>>;
let model_repo: string;
/** Stays deployed until the last test. */
let id: string;

beforeAll(async () => {
  broken = await brokenClasses();
  await kserve.install();
  const hardware = {
    ...broken.hardware,
    // Under KServe the processor's share is also a limit.
    small: { cpu: 0.5 },
    pair: { cpu: 0.25, replicas: 2 },
    three: { cpu: 0.25, gpus: 1, replicas: 3 },
    refused: { cpu: 0.05, env: { PYTHONPATH: '/opt' } },
    proxied: { engine: 'vllm', cpu: 0.05, gpus: 2, memory: '1GiB' },
  };
  const profile = { enabled: false, levels: [1], samples: 4, input_tokens: 16, output_tokens: 2 };
  await site.open({ runtime: 'kserve', hardware, profile, reconciler: { interval: '1s' } }, broken.values);
  model_repo = await site.newRepo();
  id = await site.deploy({ model_repo, generation_params });
});
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') console.log(await site.report(), kserve.lastLines());
  await kserve.start();
  // The webhook's refusal of an InferenceService is a 403 too.
  const forbidden = site.apiRequests().filter(({ status }) => status === 403);
  expect(forbidden.filter(({ verb, resource }) => `${verb} ${resource}` !== 'create inferenceservices')).toEqual([]);
});
afterAll(async () => {
  broken.close();
  await site.kubectl(['delete', 'inferenceservices', '--all']);
  await site.close();
  await kserve.close();
});

const expectAnswer = async () => expect((await site.api.chat(id, hello)).model_name).toBe(id);
const podIds = async () => (await site.pods('model')).map(({ metadata }) => metadata!.uid);
const reasonOf = async (hardware: string) =>
  (await site.reaches(await site.submit({ model_repo, hardware }), 'failed')).status_reason;
const waitsFor = (waiter: string, pattern: RegExp) =>
  eventually(`${waiter} waits for ${pattern}`, async () => {
    const { status, status_reason, waiting } = await site.api.get(waiter);
    if (status === 'failed') throw new Error(status_reason);
    return waiting.some(({ waits_for }) => pattern.test(waits_for));
  });
function readinessOf(submission: string) {
  const ready = '--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}';
  return site.kubectl(['get', 'inferenceservice', submission.replace('_', '-'), ready]);
}
/** By no label, so that it also finds what KServe has made and left unlabelled. */
async function predictorObjects() {
  const kinds = 'inferenceservices,deployments,replicasets,pods,services,endpointslices,ingresses,hpa,configmaps';
  const names = (await site.kubectl(['get', kinds, '--output=name'])).trim().split('\n');
  return names.filter((name) => !/\/(slipway(-worker|-server|-\w{5}$|$)|kube-root-ca)/.test(name));
}

it('serves in Standard mode behind its key, with no autoscaler and no ingress, and profiles', async () => {
  await expectAnswer();
  expect(await site.statusOf('/tokenize')).toBe(401);
  expect((await site.get('inferenceservices'))[0].status.deploymentMode).toBe('Standard');
  expect(await site.get('hpa,ingresses', '')).toEqual([]);
  const [pod] = await site.pods('model');
  expect(pod!.spec!.automountServiceAccountToken).toBe(false);
  expect(pod!.spec!.initContainers).toMatchObject([{ command: ['node', expect.stringContaining('fetch')] }]);

  await site.api.signalAndWait(id, 'profile');
  expect(await site.api.measured(id)).toMatchObject({ profile: { outcome: 'done' }, latencies: [{ failures: 0 }] });
});

it('scales in place', async () => {
  const [first] = await podIds();
  await site.api.signalAndWait(id, 'scale', { replicas: 2 });
  await eventually('both are ready', async () => (await site.get('deployments'))[0].status.readyReplicas === 2);
  expect(await podIds()).toContain(first);
  await site.api.signalAndWait(id, 'scale', { replicas: 1 });
  expect(await podIds()).toHaveLength(1);
  await expectAnswer();
});

it('deploys on one ready pod of three, which KServe does not call ready, and says what the others lack', async () => {
  const other = await site.deploy({ model_repo, generation_params, hardware: 'three' });
  await waitsFor(other, /Insufficient nvidia.com\/gpu/);
  expect(await readinessOf(other)).toBe('False');
  await site.api.signalAndWait(other, 'teardown');
});

it.each(['inferenceservices', 'deployments', 'services'])('answers again after its %s are deleted', async (kind) => {
  const [before] = await site.get(kind);
  await site.kubectl(['delete', kind, before!.metadata!.name!, '--cascade=foreground']);
  await eventually('there is another', async () => (await site.get(kind)).length === 1);
  await eventually('it answers', () => site.api.chat(id, hello).catch(() => false));
  await eventually('it is healthy', async () => (await site.api.get(id)).health === 'healthy');
});

it("fails early on what KServe's webhook refuses, and on what only the pods show", async () => {
  expect(await reasonOf('refused')).toMatch(/denied the request.*PYTHONPATH/);
  expect(await reasonOf('unpullable')).toMatch(/missing:1.*not found/);
});

it('gets a pod with a key proxy for vLLM, and says why it has no node', async () => {
  const other = await site.submit({ model_repo, hardware: 'proxied' });
  await waitsFor(other, /Insufficient nvidia.com\/gpu/);
  const pod = (await site.pods('model')).find(({ status }) => status!.phase === 'Pending');
  expect(pod!.spec!.containers.map(({ name }) => name)).toEqual(['kserve-container', 'key-proxy']);
  await site.api.signalAndWait(other, 'teardown');
});

it('sleeps with no object left, and wakes for a request', async () => {
  expect(await predictorObjects()).not.toEqual([]);
  await site.api.signalAndWait(id, 'sleep');
  await eventually('its objects are gone', async () => (await predictorObjects()).length === 0);
  await expectAnswer();
});

it('does not serve an artifact with a changed byte, and converts it again', async () => {
  await site.api.signalAndWait(id, 'sleep');
  await site.damageStored(/\.gguf$/);
  await site.api.wake(id);
  expect(await site.lines(id, /does not match its SHA-256\. It is being converted again/)).toHaveLength(1);
  await expectAnswer();
});

it('answers while the controller is dead, and finishes a deployment and a scaling that it began meanwhile', async () => {
  await kserve.kill();
  const other = await site.submit({ model_repo, generation_params });
  await site.api.signal(id, 'scale', { replicas: 2 });
  for (const each of [id, other]) await site.logs(each, /failed calling webhook/);
  await expectAnswer();

  await kserve.start();
  await site.reaches(other, 'deployed');
  await eventually('it has its second pod', async () => (await podIds()).length === 3);
  await site.api.signalAndWait(other, 'teardown');
  await site.api.signalAndWait(id, 'scale', { replicas: 1 });
});

it('finishes a deployment whose controller is killed before its pods have started', async () => {
  await site.kubectl(['cordon', 'node']);
  const other = await site.submit({ model_repo, generation_params, hardware: 'pair' });
  try {
    await waitsFor(other, /a node/);
    await eventually('KServe says that it is not ready', async () => (await readinessOf(other)) === 'False');
    await kserve.kill();
  } finally {
    await site.kubectl(['uncordon', 'node']);
  }
  await site.reaches(other, 'deployed');
  await kserve.start();
  await site.api.signalAndWait(other, 'teardown');
});

it('says that it waits for a dead controller to put a Service back', async () => {
  await kserve.kill();
  await site.kubectl(['delete', 'services', '--selector=slipway/role=model']);
  await waitsFor(id, /KServe: its controller has not made/);
  await kserve.start();
  await eventually('it is healthy', async () => (await site.api.get(id)).health === 'healthy');
  await expectAnswer();
});

it('is torn down only once a killed controller is back, and leaves nothing', async () => {
  await kserve.kill();
  await site.api.signal(id, 'teardown');
  await site.logs(id, /held by.*inferenceservice\.finalizers/);
  expect((await site.api.get(id)).status).toBe('deployed');
  await kserve.start();
  await site.reaches(id, 'torndown');
  expect(await site.leftovers()).toEqual([]);
  await eventually("KServe's objects are gone", async () => (await predictorObjects()).length === 0);
});

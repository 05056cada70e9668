import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { brokenClasses } from './broken-classes.js';
import { KServeController } from './kserve-controller.js';
import { ensureKServeCrd } from './kserve-crd.js';
import { eventually, IMAGE, KUBECONFIG, kubectl } from './support/cluster.js';
import { Installation } from './support/installation.js';

const site = new Installation();
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
let broken: Awaited<ReturnType<typeof brokenClasses>>;
let controller: KServeController;
let model_repo: string;
let id: string;

beforeAll(async () => {
  await kubectl(['apply', '--server-side', '--filename', await ensureKServeCrd()]);
  await eventually('the CRD is served', () =>
    kubectl(['get', 'inferenceservices']).then(
      () => true,
      () => false,
    ),
  );
  broken = await brokenClasses();
  const everything = {
    engine: 'vllm',
    env: { A: 1 },
    gpus: 1,
    runtime_class: 'nvidia',
    node_selector: { pool: 'a' },
    replicas: 2,
    tolerations: [{ key: 'gpu', operator: 'Equal', value: 'yes', effect: 'NoExecute', tolerationSeconds: 5 }],
  };
  const hardware = { ...broken.hardware, small: { cpu: 0.5 }, three: { cpu: 0.25, gpus: 1, replicas: 3 }, everything };
  const profile = { levels: [1], samples: 4, input_tokens: 16, output_tokens: 2 };
  await site.open(
    { runtime: 'kserve', hardware, profile: { ...profile, enabled: false }, reconciler: { interval: '1s' } },
    broken.values,
  );
  controller = new KServeController(KUBECONFIG, site.namespace, IMAGE);
  model_repo = await site.newRepo();
});
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') console.log(await site.report());
  expect(controller.errors).toEqual([]);
});
afterAll(async () => {
  broken.close();
  await site.kubectl(['delete', 'inferenceservices', '--all']);
  await controller.close();
  await site.close();
});

it("renders manifests that pass the real CRD's strict validation, which a wrong field does not", async () => {
  const { manifest } = await site.api.dryRun({ model_repo, hardware: 'everything' });
  const [service] = manifest.objects;
  const validate = () =>
    site.kubectl(['create', '--dry-run=server', '--validate=strict', '-f', '-'], JSON.stringify(service));
  expect(await validate()).toMatch(/created/);
  service.spec.predictor.containers[0].readinesProbe = {};
  await expect(validate()).rejects.toThrow(/unknown field/);
});

it('waits for a controller that does nothing, and then serves, profiles and scales', async () => {
  controller.isRunning = false;
  id = await site.submit({ model_repo });
  await site.logs(id, /waits for KServe: its controller has not made/);

  controller.isRunning = true;
  await site.reaches(id, 'deployed');
  expect((await site.api.chat(id, hello)).model_name).toBe(id);
  expect(await site.statusOf('/tokenize')).toBe(401);
  await site.api.signalAndWait(id, 'profile');
  expect(await site.api.measured(id)).toMatchObject({
    profile: { outcome: 'done', isolated: true },
    latencies: [{ failures: 0 }],
  });

  await site.api.signalAndWait(id, 'scale', { replicas: 2 });
  await eventually('it has two pods', async () => (await site.pods('model')).length === 2);
  await site.api.signalAndWait(id, 'scale', { replicas: 1 });
  expect(await site.pods('model')).toHaveLength(1);
});

it('deploys on one ready pod of three, which KServe does not call ready', async () => {
  const generation_params = { max_input_tokens: 64, max_output_tokens: 4 };
  const other = await site.deploy({ model_repo, generation_params, hardware: 'three' });
  const [service] = await site.get('inferenceservices', `slipway/name=${other.replace('_', '-')}`);
  expect(service.status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'False' }));
  await site.api.signalAndWait(other, 'teardown');
});

it('fails early on what KServe refuses, and on what only the pods show', async () => {
  const reasonOf = async (hardware: string) =>
    (await site.reaches(await site.submit({ model_repo, hardware }), 'failed')).status_reason;
  expect(await reasonOf('unpullable')).toMatch(/missing:1.*not found/);
  controller.refusal = {
    modelStatus: {
      transitionStatus: 'InvalidSpec',
      lastFailureInfo: { reason: 'InvalidPredictorSpec', message: 'No.' },
    },
  };
  expect(await reasonOf('small')).toMatch(/KServe: InvalidPredictorSpec No\./);
  controller.refusal = undefined;
});

it('brings back a deleted InferenceService, and is not torn down while the controller holds it', async () => {
  await site.kubectl(['delete', 'inferenceservices', '--all']);
  await site.logs(id, /The engine is back/);

  controller.isRunning = false;
  await site.api.signal(id, 'teardown');
  await eventually('only its finalizer is left', async () => {
    const [service] = await site.get('inferenceservices');
    return (
      service!.metadata!.deletionTimestamp && service!.metadata!.finalizers!.join() === 'inferenceservice.finalizers'
    );
  });
  expect((await site.api.get(id)).status).toBe('deployed');
  controller.isRunning = true;
  await site.reaches(id, 'torndown');
  expect(await site.leftovers()).toEqual([]);
});

it('cleans up after a terminated workflow, and removes a stranger only once resumed', async () => {
  id = await site.deploy({ model_repo });
  await site.plantStranger('kserve');
  await site.temporal.workflow.getHandle(id).terminate();
  await site.reaches(id, 'failed');
  expect(await site.get('inferenceservices')).toEqual([]);
  await site.expectStrangerSparedUntilResumed();
});

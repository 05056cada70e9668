import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { obstacleOfAdmission, obstacleOfPod } from '../../adapters/runtime/cluster/diagnosis.js';
import { workingContainer } from '../../adapters/runtime/cluster/diagnosis.js';
import { clusterRuntime } from '../../adapters/runtime/cluster/index.js';
import { observeRun } from '../../adapters/runtime/cluster/jobs.js';
import { Logs } from '../../adapters/runtime/cluster/logs.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { limitsOf } from '../../adapters/system/limits.js';
import { Outage } from '../../domain/support/errors.js';
import { gateOf } from '../../domain/submission/gate.js';
import { hardwareOf, needsOf } from '../../domain/capacity/hardware.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-cluster-'));
afterAll(() => rmSync(home, { recursive: true }));

const kubeconfig = join(home, 'kubeconfig');
writeFileSync(
  kubeconfig,
  JSON.stringify({
    clusters: [{ name: 'none', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'me', user: { token: 'hush' } }],
    contexts: [{ name: 'test', context: { cluster: 'none', user: 'me', namespace: 'models' } }],
    'current-context': 'test',
  }),
);

function settingsWith({ kubernetes = {}, ...changes }: Record<string, unknown> & { kubernetes?: object } = {}) {
  const base = {
    runtime: 'Kubernetes',
    store: 's3://bucket/x',
    kubernetes: { image: 'slipway:1', kubeconfig, ...kubernetes },
  };
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify({ ...base, ...changes }));
  return loadSettings(undefined, { SLIPWAY_HOME: home });
}

function rendered(
  runtime: 'kubernetes' | 'kserve',
  { kubernetes = {}, hardware = {}, name = 'acme-v1', args = ['{artifact}/m'], has_open_routes = false },
) {
  const settings = settingsWith({ kubernetes, hardware: { own: hardware } });
  const spec = {
    kind: 'service',
    name,
    owner: 'acme_v1',
    program: 'llama-server',
    args,
    has_open_routes,
    api_key_env: 'ENGINE_KEY',
    artifact_uri: 's3://bucket/x/ab',
  };
  const placement = { hardware: hardwareOf(settings), replicas: 2, memory: 2 ** 30 };
  return clusterRuntime(runtime, settings.kubernetes, {}, undefined).render({
    ...spec,
    health_path: '/health',
    placement,
  }).objects;
}

describe('settings', () => {
  it("lie over a cluster's defaults", () => {
    expect(settingsWith({ latency_check: { limit: '2s' }, safety: null })).toMatchObject({
      latency_check: { limit: 2, request_timeout: 20, requests: 5 },
      profile: { samples: 200, max_concurrency: 195 },
      safety: { samples: 500, concurrency: 8 },
    });
  });

  it.each([
    [{ store: 'folder' }, /store: must be s3:/],
    [{ kubernetes: { image: undefined } }, /kubernetes.image: is required/],
    [{ kubernetes: { env: { AWS_SECRET_ACCESS_KEY: 'x' } } }, /is a secret: put it in kubernetes.secret/],
    [{ hardware: { a: { env: { VLLM_API_KEY: 'x' } } } }, /hardware.a.env.* is a secret/],
    [{ hardware: { a: { gpu: 1 } } }, /hardware.a.gpu: unknown key. Did you mean gpus/],
    [{ default_hardware: 'a' }, /default_hardware: must name a class/],
    [{ hardware: { a: { gpus: 1 } }, capacity: { gpus: { L4: 2 } } }, /hardware.a.gpu_type: .* L4/],
    [{ runtime: 'local', hardware: { a: { replicas: 2 } } }, /replicas: must be 1/],
  ])('refuse %j', (changes, message) => expect(() => settingsWith(changes)).toThrow(message));

  it('give a submission its class, with its limit and its pool of GPUs', async () => {
    const hardware = { cpu: {}, big: { gpus: 2, gpu_type: 'A100', latency_limit: '1s' } };
    const settings = settingsWith({ hardware, capacity: { gpus: { A100: 8 } } });
    expect(gateOf(settings, null)).toMatchObject({ hardware: { name: 'cpu' }, latency_check: { limit: 3.5 } });
    const gate = gateOf(settings, null, 'BIG');
    expect(gate.latency_check.limit).toBe(1);
    const limits = await limitsOf(settings, undefined);
    expect([limits, needsOf(gate.hardware, 5, 3, limits)]).toEqual([
      { 'gpus.A100': 8 },
      { 'gpus.A100': 6, engines: 3, memory: 15 },
    ]);
    expect(() => gateOf(settings, null, 'constructor')).toThrow(/classes are: cpu, big/);
  });

  it('name the kubeconfig or context that is missing', () => {
    expect(() => rendered('kubernetes', { kubernetes: { kubeconfig: 'none' } })).toThrow(/no kubeconfig at .*none/);
    expect(() => rendered('kubernetes', { kubernetes: { context: 'prod' } })).toThrow(/"prod".*one of: test/);
  });
});

describe('manifests', () => {
  it('place a model by its class, and give the secret to the fetcher alone', () => {
    const hardware = { gpus: 1, node_selector: { spot: true }, tolerations: [{ operator: 'Exists' }] };
    const [{ metadata, spec }] = rendered('kubernetes', { kubernetes: { secret: 'store' }, hardware });
    expect([metadata.namespace, spec.replicas]).toEqual(['models', 2]);
    expect(spec.template.spec).toMatchObject({
      nodeSelector: { spot: 'true' },
      tolerations: [{ operator: 'Exists' }],
      initContainers: [{ envFrom: [{ secretRef: { name: 'store' } }] }],
      containers: [{ args: ['/mnt/models/m'], resources: { limits: { memory: '1024Mi', 'nvidia.com/gpu': '1' } } }],
    });
    expect(spec.template.spec.containers[0].envFrom).toBeUndefined();
  });

  it("keep KServe's names within its limits, and apart", () => {
    const name = 'm-1234567890123456789012345678-v10';
    const names = [name, `${name}-profiler`].map(
      (name) => rendered('kserve', { name, kubernetes: { namespace: 'a-namespace-of-22-long' } })[0].metadata.name,
    );
    expect(names.map(({ length }) => length)).toEqual([30, 30]);
    expect(names[0]).not.toBe(names[1]);
    expect(() => rendered('kserve', { kubernetes: { namespace: 'n'.repeat(41) } })).toThrow(/at most 40/);
  });

  it('keep an engine with open routes on loopback, behind a key proxy, and name the key without holding it', () => {
    const [{ spec }] = rendered('kserve', { has_open_routes: true, args: ['{host}', '{port}'] });
    const [engine, proxy] = spec.predictor.containers;
    expect([engine.args, proxy.args]).toEqual([
      ['127.0.0.1', '8079'],
      ['8080', '8079', '/health'],
    ]);
    const valueFrom = { secretKeyRef: { name: 'slipway-model-key', key: 'key' } };
    expect(engine.env).toContainEqual({ name: 'ENGINE_KEY', valueFrom });
    expect(proxy.env).toContainEqual({ name: 'SLIPWAY_MODEL_KEY', valueFrom });
  });

  it("have the engine's log read, and not the key proxy's, once the engine has started", () => {
    const { spec } = rendered('kubernetes', { has_open_routes: true }).find(({ kind }) => kind === 'Deployment').spec
      .template;
    const podWith = (state) => ({
      spec,
      status: {
        initContainerStatuses: [{ name: 'fetch', state: {} }],
        containerStatuses: ['engine', 'key-proxy'].map((name) => ({ name, state })),
      },
    });
    expect([{ waiting: {} }, { running: {} }].map(podWith).map(workingContainer)).toEqual(['fetch', 'engine']);
  });

  it("fetch without KServe's initializer, and leave it no resource to default", () => {
    const { initContainers, containers } = rendered('kserve', { kubernetes: { secret: 'store' } })[0].spec.predictor;
    const [{ env, resources }] = containers;
    expect(env.map(({ name }) => name)).not.toContain('STORAGE_URI');
    expect(initContainers).toMatchObject([
      { envFrom: [{ secretRef: { name: 'store' } }], securityContext: { allowPrivilegeEscalation: false } },
    ]);
    expect(resources).toEqual({
      requests: { cpu: '2000m', memory: '1024Mi' },
      limits: { cpu: '2000m', memory: '1024Mi' },
    });
  });
});

describe('causes', () => {
  const quota = (requested: string, limited: string) =>
    obstacleOfAdmission(
      `pods "a-x1" is forbidden: exceeded quota: q, requested: ${requested}, used: any=1, limited: ${limited}`,
    );

  it('tell a quota that is used up from one that is too small', () => {
    expect(quota('limits.memory=900Mi', 'limits.memory=1Gi')).toEqual({
      hopeless: false,
      waits_for: expect.not.stringContaining('a-x1'),
    });
    expect(quota('pods=1,requests.cpu=2', 'pods=5,requests.cpu=1500m').hopeless).toBe(true);
  });

  it.each([
    ['ErrImagePull', 'failed to resolve reference: not found', true],
    ['ErrImagePull', 'pull access denied', true],
    ['ErrImagePull', 'dial tcp: i/o timeout', false],
    ['InvalidImageName', 'invalid reference format', true],
  ])('judge %s: %s', (reason, message, hopeless) => {
    const pod = { status: { containerStatuses: [{ image: 'x:1', state: { waiting: { reason, message } } }] } };
    expect(obstacleOfPod(pod, [])).toEqual({ hopeless, waits_for: expect.stringContaining(message) });
  });
});

describe("a job's log", () => {
  const at = (fraction: number, text: string) => `2026-01-01T00:00:05.00000000${fraction}Z ${text}\n`;
  const runIn = (state: object, conditions: object[] = []) => ({
    number: 1,
    job: { metadata: { uid: 'u' }, spec: { template: { spec: { containers: [{ name: 'convert' }] } } } },
    pod: {
      metadata: {},
      status: { conditions, containerStatuses: [{ name: 'a-sidecar' }, { name: 'convert', state }] },
    },
  });

  it('is read on past equal times, times out of order and a rotation', async () => {
    const run = runIn({ terminated: {} });
    const read = (log: string, after?: string) => new Logs({ log: () => Promise.resolve(log) }).after([run], after);
    const [, second] = await read(at(2, 'a') + at(2, 'b'));
    const texts = async (log: string) => (await read(log, second.id)).map(({ text }) => text);
    expect(await texts(at(2, 'a') + at(2, 'b') + at(1, 'c') + at(2, 'd'))).toEqual(['c', 'd']);
    expect(await texts(at(3, 'e'))).toEqual(['e']);
  });

  it('is asked for by its container, and only once when it has ended', async () => {
    const log = vi.fn(() => Promise.resolve(at(1, 'a')));
    const logs = new Logs({ log });
    const runs = [runIn({ terminated: {} })];
    const [line] = await logs.after(runs);
    expect(await logs.after(runs, line.id)).toEqual([]);
    expect(log.mock.calls).toEqual([[undefined, { container: 'convert', timestamps: 'true' }]]);
  });

  it('holds nothing up when its node is lost', async () => {
    const logs = new Logs({ log: () => Promise.reject(new Outage('no route to the kubelet')) });
    const whenReady = (status: string) => logs.after([runIn({ running: {} }, [{ type: 'Ready', status }])]);
    expect(await whenReady('False')).toEqual([]);
    await expect(whenReady('True')).rejects.toThrow(Outage);
  });
});

// The first is what Kubernetes 1.34 leaves of a Job whose pod was deleted before its controller had seen it.
it.each([
  [{ failed: 1, ready: 0, terminating: 0, uncountedTerminatedPods: {} }, 'exited'],
  [{ conditions: [{ type: 'Failed', status: 'True' }] }, 'exited'],
  [{ failed: 1, terminating: 1 }, 'waiting'],
  [{ active: 1 }, 'waiting'],
  [{}, 'waiting'],
])('a Job with no pod in sight and the status %j is %s', async (status, state) => {
  const run = { number: 1, job: { metadata: { uid: 'uid' }, status } };
  expect(await observeRun({ warningsOf: () => [] }, run)).toMatchObject({ state });
});

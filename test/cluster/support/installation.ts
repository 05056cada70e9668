import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import type { KubernetesObject, V1Pod, V1Service } from '@kubernetes/client-node';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { openRecords } from '../../../adapters/records/index.js';
import { clusterRuntime } from '../../../adapters/runtime/cluster/index.js';
import { SlipwayClient } from '../../../client/api.js';
import { kubernetesSettings } from '../../../domain/settings/cluster.js';
import { startHub } from '../../support/hub.js';
import { everythingIn } from '../../support/seaweed.js';
import { Subject } from '../../support/subject.js';
import { apiRequests, eventually, helm, HOST, IMAGE, KUBECONFIG, kubectl, ROOT, run } from './cluster.js';
import { services } from './services.js';

export const CHART = join(ROOT, 'deploy/helm/slipway');
export const MAIN = join(ROOT, 'dist/cli/main.js');

type Role = 'worker' | 'server';
/** Each key replaces the tests' default, but for `kubernetes`, whose keys do. */
export type TestSettings = Record<string, unknown> & { kubernetes?: object };

const OFF = { enabled: false };
const KINDS = 'leases,jobs,deployments,replicasets,services,pods';

/** The chart in a namespace of its own, with its own database, Temporal namespace, store prefix and stand-in Hub. */
export class Installation extends Subject {
  readonly namespace = `test-${randomBytes(3).toString('hex')}`;
  readonly root = fs.mkdtempSync(join(tmpdir(), 'slipway-installation-'));
  readonly store = `s3://models/${this.namespace}`;
  readonly adminKey = `slip_${randomBytes(32).toString('base64url')}`;
  readonly databaseUrl = services().databaseUrl.replace(/\w+$/, this.namespace);

  protected override until = eventually;
  private kinds = KINDS;

  /** `values` are the chart's, laid over the tests' own. */
  async open(settings: TestSettings = {}, values: object = {}) {
    const { namespace } = this;
    const { temporalAddress, databaseUrl, storeEnv } = services();
    this.hub = await startHub({ host: HOST });
    const connection = Connection.lazy({ address: temporalAddress });
    this.temporal = new Client({ connection, namespace });
    await connection.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
    });
    const admin = new pg.Client({ connectionString: databaseUrl, ssl: false });
    await admin.connect();
    await admin.query(`create database ${pg.escapeIdentifier(namespace)}`).finally(() => admin.end());

    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const secret = (name: string, stringData: object) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name },
      stringData,
    });
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = storeEnv;
    await this.apply(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } },
      secret('slipway-database', { url: this.databaseUrl }),
      secret('slipway-admin', { key: this.adminKey }),
      secret('slipway-store', { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY }),
    );
    await this.upgrade(settings, values);
    this.records = await openRecords(this.databaseUrl);
  }

  /** Installs the chart, or changes it, and waits until only the new pods are left and ready. */
  async upgrade(settings: TestSettings = {}, values: object = {}) {
    const file = join(this.root, 'values.json');
    fs.writeFileSync(file, JSON.stringify(this.valuesFor(settings)));
    const args = ['--namespace', this.namespace, '--values', file, '--values', '-'];
    await helm(['upgrade', '--install', 'slipway', CHART, ...args], JSON.stringify(values));
    this.kinds = settings.runtime === 'kserve' ? `${KINDS},inferenceservices` : KINDS;
    await this.ready('worker');
    const servers = await this.ready('server');

    const [service] = await this.get<V1Service>('services', 'app.kubernetes.io/name=slipway');
    this.url = `http://${service!.spec!.clusterIP}:7480`;
    this.api = new SlipwayClient({ url: this.url, apiKey: this.adminKey });
    const answers = () => fetch(`${this.url}/healthz`, { signal: AbortSignal.timeout(1000) }).catch(() => false);
    if (servers.length > 0) await eventually('the Service leads to a server', answers);
  }

  async close() {
    await this.kubectl(['delete', 'namespace', this.namespace, '--wait=false', '--ignore-not-found']);
    // Sooner than the namespace's controller would. The next test needs the GPU and the processor.
    await this.kubectl(['delete', 'deployments,jobs', '--all', '--wait=false']);
    await Promise.all([this.hub?.close(), this.temporal?.connection.close(), this.records?.close()]);
    await eventually('no pod is left', async () => (await this.get('pods', '')).length === 0);
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  /** In this namespace, as the cluster's admin. */
  kubectl(args: string[], input?: string) {
    return kubectl(['--namespace', this.namespace, ...args], input);
  }

  apply(...items: object[]) {
    return this.kubectl(['apply', '--filename', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  }

  /** By default, only what Slipway has made. */
  async get<Item = KubernetesObject>(kinds: string, selector = 'slipway/installation'): Promise<Item[]> {
    return JSON.parse(await this.kubectl(['get', kinds, '--selector', selector, '--output', 'json'])).items;
  }

  pods(role: Role | 'job' | 'model') {
    const label = role === 'job' || role === 'model' ? 'slipway/role' : 'app.kubernetes.io/component';
    return this.get<V1Pod>('pods', `${label}=${role}`);
  }

  /** Waits until the role has just as many pods as it should, all ready, and gives them. */
  ready(role: Role) {
    return eventually(`the ${role} is ready`, async () => {
      type Item = V1Pod & {
        spec: { replicas: number };
        status: { observedGeneration: number; updatedReplicas?: number };
      };
      const [deployment, ...all] = await this.get<Item>('deployments,pods', `app.kubernetes.io/component=${role}`);
      // The kubelet turns a pod away if the scheduler saw a node's new label before it did. Another takes its place.
      const pods = all.filter(({ status }) => status.phase !== 'Failed');
      const containers = pods.map(({ status }) => status.containerStatuses?.[0]);
      if (containers.some((container) => container?.state?.waiting?.reason === 'CrashLoopBackOff')) {
        throw new Error(`The ${role} exits:\n${await this.outputOf(role)}`);
      }
      const { metadata, spec, status } = deployment!;
      const isCurrent =
        status.observedGeneration === metadata!.generation && (status.updatedReplicas ?? 0) === spec.replicas;
      const areReady = containers.every((each) => each?.ready) && pods.every((pod) => !pod.metadata!.deletionTimestamp);
      return isCurrent && areReady && pods.length === spec.replicas && (pods as V1Pod[]);
    });
  }

  /** Returns when the pods are gone. Their successors may not be ready yet. */
  async deletePods(role: Role) {
    await this.kubectl(['delete', 'pods', '--selector', `app.kubernetes.io/component=${role}`]);
  }

  outputOf(role: Role) {
    return this.kubectl(['logs', '--selector', `app.kubernetes.io/component=${role}`, '--tail', '200']);
  }

  /** What a failed test should print. */
  async report() {
    const said = [this.kubectl(['get', 'pods']), this.outputOf('worker'), this.outputOf('server')];
    const logs = (await this.api.list({ limit: 3 })).map(async ({ submission_id }) =>
      [submission_id, ...(await this.lines(submission_id, /./)).slice(-40)].join('\n  '),
    );
    return (await Promise.all([...said, ...logs].map((each) => each.catch(String)))).join('\n');
  }

  /** The environment for `slipway worker` or `slipway server` outside the cluster, under the chart's account for it. */
  async outsideEnv(role: Role) {
    const home = fs.mkdtempSync(join(this.root, `${role}-`));
    const config = parse(fs.readFileSync(KUBECONFIG, 'utf8'));
    config.users[0].user.token = (await this.kubectl(['create', 'token', `slipway-${role}`])).trim();
    config.contexts[0].context.namespace = this.namespace;
    fs.writeFileSync(join(home, 'kubeconfig'), stringify(config));
    const settings = await this.kubectl(['get', 'configmap/slipway', '--output', 'jsonpath={.data.slipway\\.yaml}']);
    fs.writeFileSync(join(home, 'slipway.yaml'), settings);
    return {
      PATH: process.env.PATH,
      HOME: home,
      SLIPWAY_HOME: home,
      KUBECONFIG: join(home, 'kubeconfig'),
      SLIPWAY_DATABASE_URL: this.databaseUrl,
      SLIPWAY_ADMIN_KEY: this.adminKey,
      TEMPORAL_ADDRESS: services().temporalAddress,
      TEMPORAL_NAMESPACE: this.namespace,
      ...services().storeEnv,
      HF_ENDPOINT: this.hub.url,
    };
  }

  /** Runs `slipway` against the server, and gives its output. */
  cli(...args: string[]) {
    const env = { HOME: this.root, SLIPWAY_URL: this.url, SLIPWAY_API_KEY: this.adminKey };
    return run(process.execPath, [MAIN, ...args], { env });
  }

  /** A job with this installation's labels that is in no record and under no workflow. It fits no node. */
  async plantStranger(kind: 'kubernetes' | 'kserve') {
    const site = { image: IMAGE, kubeconfig: KUBECONFIG, namespace: this.namespace, jobs: { cpu: 1000 } };
    const runtime = clusterRuntime(kind, kubernetesSettings.parse(site), {}, this.records.revocations);
    const manifest = runtime.render({ kind: 'job', name: 'stranger', owner: 'nobody', program: 'convert', args: [] });
    await runtime.ensure({ name: 'stranger', lease: 'a' }, manifest);
    await eventually('the reconciler has paused', () => this.records.pause.get());
  }

  async expectStrangerSparedUntilResumed() {
    expect((await this.api.reconcilerPlan()).held_back).toContain('remove the orphan stranger');
    expect(await this.get('jobs')).toHaveLength(1);
    await this.api.resume();
    await eventually('it is gone', async () => (await this.get('jobs,leases,pods')).length === 0);
  }

  /** What the only model's pod answers a caller who posts to it, by default with no key. */
  async statusOf(path: string, { port = 8080, key = '' } = {}) {
    const [pod] = await this.pods('model');
    const headers = key ? { authorization: `Bearer ${key}` } : undefined;
    const init = { method: 'POST', headers, body: '{"prompt": "a"}', signal: AbortSignal.timeout(10_000) };
    const answer = await fetch(`http://${pod?.status!.podIP}:${port}${path}`, init).catch(() => undefined);
    return answer?.status;
  }

  /** Undefined while there is no such Secret. */
  async modelKey() {
    const args = ['get', 'secret/slipway-model-key', '--ignore-not-found', '--output', 'jsonpath={.data.key}'];
    return Buffer.from(await this.kubectl(args), 'base64').toString() || undefined;
  }

  apiRequests() {
    return apiRequests(this.namespace);
  }

  /** The objects and open uploads in the store. */
  async stored() {
    const client = storeClient();
    return everythingIn(client, this.store).finally(() => client.destroy());
  }

  /** Changes the last byte of the first stored object whose name matches. */
  async damageStored(pattern: RegExp) {
    const name = (await this.stored()).find((each) => pattern.test(each));
    const object = { Bucket: 'models', Key: `${this.namespace}/${name}` };
    const client = storeClient();
    try {
      const Body = await (await client.send(new GetObjectCommand(object))).Body!.transformToByteArray();
      Body[Body.length - 1]! ^= 1;
      await client.send(new PutObjectCommand({ ...object, Body }));
    } finally {
      client.destroy();
    }
  }

  /** Every object, pod, stored object and hold that submissions have left. The cache of bases is meant to stay. */
  async leftovers() {
    const objects = await this.get(this.kinds);
    return [
      ...objects.map(({ kind, metadata }) => `${kind} ${metadata!.name}`),
      ...(await this.stored()).filter((key) => !key.startsWith('bases/')),
      ...(await this.records.holds.find()),
    ];
  }

  private valuesFor({ kubernetes, ...settings }: TestSettings) {
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, ...plain } = services().storeEnv;
    const [repository, tag] = IMAGE.split(':');
    const small = { resources: { requests: { cpu: '50m' } } };
    return {
      image: { repository, tag, pullPolicy: 'Never' },
      database: { secret: 'slipway-database' },
      adminKey: { secret: 'slipway-admin' },
      temporal: { address: services().temporalAddress, namespace: this.namespace },
      worker: small,
      server: small,
      settings: {
        store: this.store,
        hardware: { small: { cpu: 0.05 } },
        // The node's two cores also run the control plane.
        latency_check: { limit: '60s', request_timeout: '3m' },
        profile: OFF,
        safety: OFF,
        ...settings,
        kubernetes: {
          secret: 'slipway-store',
          env: { ...plain, HF_ENDPOINT: this.hub.url },
          jobs: { cpu: 0.05 },
          ...kubernetes,
        },
      },
    };
  }
}

function storeClient() {
  const { AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION } = services().storeEnv;
  const credentials = { accessKeyId: AWS_ACCESS_KEY_ID!, secretAccessKey: AWS_SECRET_ACCESS_KEY! };
  return new S3Client({ endpoint: AWS_ENDPOINT_URL, region: AWS_REGION, credentials, forcePathStyle: true });
}

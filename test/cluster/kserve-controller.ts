// Stands in for KServe 0.20's controller and pod webhook, in Standard mode, with their habits that mislead a client.
import { setTimeout as sleep } from 'node:timers/promises';
import * as k8s from '@kubernetes/client-node';

const TYPE = { group: 'serving.kserve.io', version: 'v1beta1', plural: 'inferenceservices' };
const FINALIZER = 'inferenceservice.finalizers';
const MERGE = k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.MergePatch);
const DEFAULT_RESOURCES = { cpu: '1', memory: '2Gi' };

/** As KServe's: the path is a raw prefix, and nothing is checked. */
const INITIALIZER = `
  const [s3, fs, path] = ['/app/node_modules/@aws-sdk/client-s3', 'fs', 'path'].map(require);
  const [, Bucket, Prefix] = /^s3:..([^/]+).(.*)/.exec(process.argv[1]);
  const client = new s3.S3Client({ endpoint: process.env.S3_ENDPOINT, region: 'us-east-1', forcePathStyle: true });
  (async () => {
    const { Contents = [] } = await client.send(new s3.ListObjectsV2Command({ Bucket, Prefix }));
    if (Contents.length === 0) throw new Error('No model found in ' + Prefix);
    for (const { Key } of Contents.filter(({ Size }) => Size > 0)) {
      const file = path.join('/mnt/models', Key.slice(Prefix.length));
      fs.mkdirSync(path.dirname(file), { recursive: true });
      await fs.promises.writeFile(file, (await client.send(new s3.GetObjectCommand({ Bucket, Key }))).Body);
    }
  })();`;

export class KServeController {
  /** Off, it does nothing at all. */
  isRunning = true;
  /** Off, it makes the pods and leaves the status as it is. */
  writesStatus = true;
  /** Written in place of making any pod. */
  refusal: object | undefined;
  readonly errors: unknown[] = [];

  private readonly custom: k8s.CustomObjectsApi;
  private readonly apps: k8s.AppsV1Api;
  private readonly core: k8s.CoreV1Api;
  private isClosed = false;
  private readonly loop: Promise<void>;

  constructor(
    kubeconfig: string,
    private readonly namespace: string,
    private readonly image: string,
  ) {
    const config = new k8s.KubeConfig();
    config.loadFromFile(kubeconfig);
    this.custom = config.makeApiClient(k8s.CustomObjectsApi);
    this.apps = config.makeApiClient(k8s.AppsV1Api);
    this.core = config.makeApiClient(k8s.CoreV1Api);
    this.loop = this.run();
  }

  close() {
    this.isClosed = true;
    return this.loop;
  }

  private async run() {
    while (!this.isClosed) {
      const { items } = await this.custom.listNamespacedCustomObject({ ...TYPE, namespace: this.namespace });
      for (const service of this.isRunning ? items : []) {
        await this.reconcile(service).catch((error) => [404, 409].includes(error.code) || this.errors.push(error));
      }
      await sleep(400);
    }
  }

  private async reconcile(service) {
    const { namespace } = this;
    const { name, finalizers = [], deletionTimestamp, resourceVersion, annotations } = service.metadata;
    const at = { ...TYPE, namespace, name };
    const setFinalizers = (finalizers) =>
      this.custom.patchNamespacedCustomObject({ ...at, body: { metadata: { resourceVersion, finalizers } } }, MERGE);
    if (deletionTimestamp) return setFinalizers(finalizers.filter((each) => each !== FINALIZER));
    if (!finalizers.includes(FINALIZER)) return setFinalizers([FINALIZER]);

    const write = async (status) => {
      if (this.writesStatus) await this.custom.patchNamespacedCustomObjectStatus({ ...at, body: { status } }, MERGE);
    };
    if (this.refusal) return write(this.refusal);
    // Any other word means Knative, which is not installed.
    if (!['RawDeployment', 'Standard'].includes(annotations['serving.kserve.io/deploymentMode'])) return;
    if (name.length > 48 || name.length + namespace.length > 52) {
      return write({ conditions: [condition('PredictorReady', false, 'ReconcileFailed', 'invalid domain name')] });
    }

    const deployment = await this.children(service);
    const isReady = (deployment.status?.availableReplicas ?? 0) > 0;
    const reason = isReady ? undefined : 'MinimumReplicasUnavailable';
    await write({
      conditions: [
        ...['IngressReady', 'PredictorReady', 'Ready'].map((type) => condition(type, isReady, reason)),
        condition('Stopped', false),
      ],
      address: { url: `http://${name}-predictor.${namespace}.svc.cluster.local` },
      url: `http://${name}-${namespace}.example.com`,
      // None of these three says whether it is ready.
      observedGeneration: 7,
      modelStatus: {
        transitionStatus: 'UpToDate',
        lastFailureInfo: { reason: 'ModelLoadFailed', message: 'long ago' },
      },
    });
  }

  private async children({ apiVersion, kind, metadata: own, spec }) {
    const { namespace } = this;
    const name = `${own.name}-predictor`;
    const { minReplicas: replicas = 1, maxReplicas: _, deploymentStrategy: strategy, ...pod } = spec.predictor;
    const present = await this.apps.readNamespacedDeployment({ name, namespace }).catch(() => undefined);
    if (present?.spec!.replicas === replicas) return present!;
    if (present) return this.apps.patchNamespacedDeployment({ name, namespace, body: { spec: { replicas } } }, MERGE);

    const selector = { app: `isvc.${name}` };
    const labels = {
      ...own.labels,
      ...selector,
      'serving.kserve.io/inferenceservice': own.name,
      component: 'predictor',
    };
    const owner = { apiVersion, kind, name: own.name, uid: own.uid, controller: true, blockOwnerDeletion: true };
    const metadata = { name, labels, ownerReferences: [owner] };
    const ports = [{ name: own.name, port: 80, targetPort: pod.containers[0].ports[0].containerPort }];
    await this.core.createNamespacedService({ namespace, body: { metadata, spec: { selector, ports } } });
    const template = { metadata: { labels }, spec: await this.injected(pod, own.annotations) };
    const body = { metadata, spec: { replicas, strategy, selector: { matchLabels: selector }, template } };
    return this.apps.createNamespacedDeployment({ namespace, body });
  }

  private async injected(pod, annotations) {
    const engine = pod.containers.find(({ name }) => name === 'kserve-container');
    const uri = engine.env.find(({ name }) => name === 'STORAGE_URI');
    const { requests, limits } = engine.resources;
    const name = annotations['serving.kserve.io/storageSecretName'];
    const said = (await this.core.readNamespacedSecret({ name, namespace: this.namespace })).metadata!.annotations!;
    const scheme = said['serving.kserve.io/s3-usehttps'] === '0' ? 'http' : 'https';
    const mount = { name: 'kserve-provision-location', mountPath: '/mnt/models' };
    const initializer = {
      ...{ name: 'storage-initializer', image: this.image, command: ['node', '-e', INITIALIZER, uri.value] },
      env: [
        { name: 'S3_ENDPOINT', value: `${scheme}://${said['serving.kserve.io/s3-endpoint']}` },
        { name: 'AWS_EC2_METADATA_DISABLED', value: 'true' },
        ...['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'].map((key) => ({
          name: key,
          valueFrom: { secretKeyRef: { name, key } },
        })),
      ],
      securityContext: engine.securityContext,
      volumeMounts: [mount],
    };
    const container = {
      ...engine,
      env: engine.env.map((each) => (each === uri ? { ...uri, value: mount.mountPath } : each)),
      resources: { requests: { ...DEFAULT_RESOURCES, ...requests }, limits: { ...DEFAULT_RESOURCES, ...limits } },
      volumeMounts: [...engine.volumeMounts, { ...mount, readOnly: true }],
    };
    const volumes = [...pod.volumes, { name: mount.name, emptyDir: {} }];
    return { ...pod, initContainers: [initializer], containers: [container], volumes };
  }
}

function condition(type: string, isTrue: boolean, reason?: string, message?: string) {
  return { type, status: isTrue ? 'True' : 'False', reason, message };
}

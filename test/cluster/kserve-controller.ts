// Stands in for KServe 0.20's controller and pod webhook, in Standard mode, with their habits that mislead a client.
import { setTimeout as sleep } from 'node:timers/promises';
import * as k8s from '@kubernetes/client-node';

const TYPE = { group: 'serving.kserve.io', version: 'v1beta1', plural: 'inferenceservices' };
const FINALIZER = 'inferenceservice.finalizers';
const MERGE = k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.MergePatch);
const DEFAULT_RESOURCES = { cpu: '1', memory: '2Gi' };
const INITIALIZER = 'storage-initializer';

export class KServeController {
  /** Off, it does nothing at all. */
  isRunning = true;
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

    const write = (status) => this.custom.patchNamespacedCustomObjectStatus({ ...at, body: { status } }, MERGE);
    if (this.refusal) return write(this.refusal);
    // Any other word means Knative, which is not installed.
    if (!['RawDeployment', 'Standard'].includes(annotations['serving.kserve.io/deploymentMode'])) return;
    if (name.length > 48 || name.length + namespace.length > 52) {
      return write({ conditions: [condition('PredictorReady', false, 'ReconcileFailed', 'invalid domain name')] });
    }

    const deployment = await this.children(service);
    // So one replica that may be unavailable is ready before it starts, and one of three that serves is not.
    const available = deployment.status?.conditions?.find(({ type }) => type === 'Available');
    const isReady = available?.status === 'True';
    const reason = isReady ? undefined : 'MinimumReplicasUnavailable';
    await write({
      conditions: [
        condition('IngressReady', true),
        ...['PredictorReady', 'Ready'].map((type) => condition(type, isReady, reason)),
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
    const selector = { app: `isvc.${name}` };
    const labels = {
      ...own.labels,
      ...selector,
      'serving.kserve.io/inferenceservice': own.name,
      component: 'predictor',
    };
    const owner = { apiVersion, kind, name: own.name, uid: own.uid, controller: true, blockOwnerDeletion: true };
    const { annotations } = own;
    const metadata = { name, labels, annotations, ownerReferences: [owner] };
    const [port] = pod.containers[0].ports;
    const ports = [{ name: port.name, port: 80, targetPort: port.containerPort }];
    if (!(await this.core.readNamespacedService({ name, namespace }).catch(() => undefined)))
      await this.core.createNamespacedService({ namespace, body: { metadata, spec: { selector, ports } } });

    const present = await this.apps.readNamespacedDeployment({ name, namespace }).catch(() => undefined);
    if (present?.spec!.replicas === replicas) return present!;
    if (present) return this.apps.patchNamespacedDeployment({ name, namespace, body: { spec: { replicas } } }, MERGE);
    const template = { metadata: { labels, annotations }, spec: this.injected(pod, own.name) };
    const body = { metadata, spec: { replicas, strategy, selector: { matchLabels: selector }, template } };
    return this.apps.createNamespacedDeployment({ namespace, body });
  }

  private injected({ containers: [first, ...others], initContainers = [], ...pod }, name: string) {
    const { requests, limits } = first.resources;
    const resources = { requests: { ...DEFAULT_RESOURCES, ...requests }, limits: { ...DEFAULT_RESOURCES, ...limits } };
    const containers = [{ ...first, resources }, ...others].map((each) => ({
      ...each,
      env: [...each.env, { name: 'INFERENCE_SERVICE_NAME', value: name }],
    }));
    const wantsInitializer =
      first.env.some(({ name }) => name === 'STORAGE_URI') && !initContainers.some(({ name }) => name === INITIALIZER);
    // The worst of both installs: no securityContext, as from the YAML, and no credentials, as from the Helm chart.
    const initializer = { name: INITIALIZER, image: this.image, command: ['false'] };
    return { ...pod, containers, initContainers: [...initContainers, ...(wantsInitializer ? [initializer] : [])] };
  }
}

function condition(type: string, isTrue: boolean, reason?: string, message?: string) {
  return { type, status: isTrue ? 'True' : 'False', reason, message };
}

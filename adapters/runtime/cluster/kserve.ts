import type { KubernetesObject } from '@kubernetes/client-node';
import type { Observation, Obstacle } from '../runtime.js';
import { conditionOf } from './diagnosis.js';
import { urlOf } from './endpoints.js';
import type { Mirror } from './mirror.js';
import { fitted } from './names.js';
import { metadataOf, modelPod, serviceAnnotations, type PlacedService, type Site } from './pods.js';
import { observeReplicas } from './replicas.js';
import type { ServiceForm } from './service-form.js';
import type { View } from './view.js';

export interface InferenceService extends KubernetesObject {
  spec?: object;
  status?: {
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    address?: { url?: string };
    modelStatus?: { transitionStatus?: string; lastFailureInfo?: { reason?: string; message?: string } };
  };
}

/**
 * The names that KServe knows. Its own initializer is not asked for: it checks no hash, and how KServe was installed
 * decides which Secret it gets and whether a restricted namespace admits it.
 */
const CONTAINERS = { engine: 'kserve-container', fetch: 'storage-initializer' };

/** A controller that runs makes a model's objects well within this. */
const SILENCE_MS = 5000;

/** `isvc.NAME-predictor` is a label's value, and `NAME-predictor-NAMESPACE` a host's. A longer name never becomes ready. */
export function nameLimit(namespace: string): number {
  return Math.min(48, 52 - namespace.length);
}

/** A model as an InferenceService with a container of our own, so that the engine's routes are the same as elsewhere. */
export class KServeForm implements ServiceForm {
  readonly mirrors: [Mirror<InferenceService>];

  constructor(
    private readonly site: Site,
    private readonly view: View,
  ) {
    this.mirrors = [view.mirror('InferenceService')];
  }

  render(spec: PlacedService): [InferenceService] {
    const { site } = this;
    const metadata = metadataOf(site, spec, fitted(spec.name, nameLimit(site.namespace)));
    const pod = modelPod(site, spec, CONTAINERS);
    // Left out, the limit would be one core.
    const { limits, requests } = pod.containers[0]!.resources!;
    limits!.cpu = requests!.cpu!;
    const annotations = {
      ...serviceAnnotations(site, CONTAINERS.engine),
      // The word that every version knows. Without one the mode would be Knative.
      'serving.kserve.io/deploymentMode': 'RawDeployment',
      'serving.kserve.io/autoscalerClass': 'none',
    };
    const labels = { ...metadata.labels, 'networking.kserve.io/visibility': 'cluster-local' };
    const { replicas } = spec.placement;
    const predictor = {
      ...pod,
      minReplicas: replicas,
      maxReplicas: replicas,
      deploymentStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
    };
    const type = { apiVersion: 'serving.kserve.io/v1beta1', kind: 'InferenceService' };
    return [{ ...type, metadata: { ...metadata, labels, annotations }, spec: { predictor } }];
  }

  /** KServe copies an InferenceService's own labels to its Deployment, Service and pods. */
  labelled(object: KubernetesObject): KubernetesObject {
    return object;
  }

  scaled(replicas: number): object {
    return { spec: { predictor: { minReplicas: replicas, maxReplicas: replicas } } };
  }

  /**
   * By the pods. KServe reports no failed pull and no unschedulable pod, and its `Ready` is the Deployment's `Available`:
   * true of one replica that has not started, and false while one of three serves.
   */
  async observe(workload: string): Promise<Observation> {
    const [service] = await this.mirrors[0].of(workload);
    if (!service) return { state: 'absent' };
    const pods = await observeReplicas(this.view, workload);
    const [route] = await this.view.services.of(workload);
    const hasAddress = !!route && !!(urlOf(route) ?? service.status?.address?.url);
    if (pods.state === 'exited' || (pods.state === 'running' && hasAddress)) return pods;
    const ofPods = pods.state === 'waiting' ? pods.obstacle : undefined;
    const isMade = hasAddress && (await this.view.deployments.of(workload)).length > 0;
    return { state: 'waiting', obstacle: ofPods ?? obstacleOf(service, isMade) };
  }

  async addressOf(workload: string): Promise<string | undefined> {
    // Its `status.url` is an ingress host, which may not exist.
    return (await this.mirrors[0].lastKnown(workload))[0]?.status?.address?.url;
  }
}

/** Neither `UpToDate`, which is the schema's default, nor `observedGeneration`, which is a child's, says anything. */
function obstacleOf({ metadata, status }: InferenceService, isMade: boolean): Obstacle | undefined {
  const kserve = (said: string | undefined, hopeless: boolean): Obstacle => ({
    waits_for: `KServe: ${said}`,
    hopeless,
  });
  const { conditions = [], modelStatus } = status ?? {};
  // `lastFailureInfo` is never cleared, so it counts only beside this.
  if (modelStatus?.transitionStatus === 'InvalidSpec') {
    const { reason = 'InvalidSpec', message = '' } = modelStatus.lastFailureInfo ?? {};
    return kserve(`${reason} ${message}`.trim(), true);
  }
  if (conditionOf(conditions, 'Stopped')?.status === 'True')
    return kserve('it is stopped by serving.kserve.io/stop', true);
  const failed = conditions.find((each) => each.status === 'False' && each.reason === 'ReconcileFailed');
  if (failed) return kserve(failed.message, /invalid/i.test(failed.message ?? ''));
  if (isMade) return undefined;
  const ingress = conditionOf(conditions, 'IngressReady');
  if (conditionOf(conditions, 'PredictorReady')?.status === 'True' && ingress?.status === 'False') {
    return kserve(`its ingress is not ready: ${ingress.message ?? ingress.reason}`, false);
  }
  const isSilent = Date.now() - Date.parse(String(metadata!.creationTimestamp)) > SILENCE_MS;
  return isSilent
    ? kserve('its controller has not made the Deployment and the Service. Is it running?', false)
    : undefined;
}

import type { KubernetesObject, V1Deployment, V1Service } from '@kubernetes/client-node';
import type { Observation } from '../runtime.js';
import type { Mirror } from './mirror.js';
import { ENGINE_PORT, metadataOf, modelPod, serviceAnnotations, type PlacedService, type Site } from './pods.js';
import { observeReplicas } from './replicas.js';
import type { ServiceForm } from './service-form.js';
import type { View } from './view.js';

const CONTAINERS = { engine: 'engine', fetch: 'fetch' };

/** A model as a Deployment and a Service. */
export class DeploymentForm implements ServiceForm {
  readonly mirrors: Mirror<KubernetesObject>[];

  constructor(
    private readonly site: Site,
    private readonly view: View,
  ) {
    this.mirrors = [view.deployments, view.services] as Mirror<KubernetesObject>[];
  }

  render(spec: PlacedService): [V1Deployment, V1Service] {
    const metadata = metadataOf(this.site, spec);
    const { labels } = metadata;
    return [
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata,
        spec: {
          replicas: spec.placement.replicas,
          // A rolling update, such as `kubectl rollout restart`, would need a GPU that nobody has granted.
          strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
          selector: { matchLabels: labels },
          template: {
            metadata: { labels, annotations: serviceAnnotations(this.site, CONTAINERS.engine) },
            spec: modelPod(this.site, spec, CONTAINERS),
          },
        },
      },
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata,
        spec: { selector: labels, ports: [{ name: 'http', port: 80, targetPort: ENGINE_PORT }] },
      },
    ];
  }

  labelled(object: KubernetesObject, labels: Record<string, string>): KubernetesObject {
    const copy = structuredClone(object);
    if (copy.kind === 'Service') {
      Object.assign((copy as V1Service).spec!.selector!, labels);
    } else {
      const { selector, template } = (copy as V1Deployment).spec!;
      for (const each of [selector.matchLabels, template.metadata!.labels]) Object.assign(each!, labels);
    }
    return copy;
  }

  scaled(replicas: number): object {
    return { spec: { replicas } };
  }

  observe(workload: string): Promise<Observation> {
    return observeReplicas(this.view, workload);
  }

  addressOf(): Promise<undefined> {
    return Promise.resolve(undefined);
  }
}

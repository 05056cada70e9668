import type {
  CoreV1Event,
  KubernetesObject,
  V1Deployment,
  V1Job,
  V1Lease,
  V1Pod,
  V1Service,
} from '@kubernetes/client-node';
import type { Api, Kind } from './api.js';
import { Mirror } from './mirror.js';
import { LABELS, workloadOf } from './names.js';

/** An installation's objects, by workload. A kind is watched only once it is asked for, so a server needs few rights. */
export class View {
  readonly leases: Mirror<V1Lease>;
  readonly jobs: Mirror<V1Job>;
  readonly deployments: Mirror<V1Deployment>;
  readonly services: Mirror<V1Service>;
  readonly pods: Mirror<V1Pod>;
  private readonly warnings: Mirror<CoreV1Event>;

  constructor(
    private readonly api: Api,
    private readonly installation: string,
  ) {
    this.leases = this.mirror('Lease');
    this.jobs = this.mirror('Job');
    this.deployments = this.mirror('Deployment');
    this.services = this.mirror('Service');
    this.pods = this.mirror('Pod');
    this.warnings = new Mirror(api, 'Event', { fieldSelector: 'type=Warning' }, (event) => event.involvedObject.uid);
  }

  mirror<Item extends KubernetesObject>(kind: Kind): Mirror<Item> {
    return new Mirror<Item>(
      this.api,
      kind,
      { labelSelector: `${LABELS.installation}=${this.installation}` },
      workloadOf,
    );
  }

  /** Oldest first. */
  async warningsOf({ metadata }: KubernetesObject): Promise<CoreV1Event[]> {
    const timeOf = (event: CoreV1Event): string => String(event.lastTimestamp ?? event.eventTime);
    return (await this.warnings.of(metadata!.uid!)).sort((a, b) => timeOf(a).localeCompare(timeOf(b)));
  }
}

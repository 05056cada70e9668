import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject } from '@kubernetes/client-node';
import type { Manifest } from '../../../domain/workload/spec.js';
import type { Revocations } from '../runtime.js';
import type { Api } from './api.js';
import type { Mirror } from './mirror.js';
import type { ModelKey } from './model-key.js';
import type { Site } from './pods.js';
import type { ServiceForm } from './service-form.js';
import type { View } from './view.js';

/** What the parts of a cluster runtime share. */
export interface Cluster {
  site: Site;
  api: Api;
  view: View;
  form: ServiceForm;
  key: ModelKey;
  revocations: Revocations;
}

export interface ClusterManifest extends Manifest {
  namespace: string;
  installation: string;
  owner: string;
  replicas?: number;
  /** As they are sent, but for the labels of a lease and the reference to it. */
  objects: KubernetesObject[];
}

const POLL_MS = 25;

/** Of the kinds that the runtime itself creates under a lease. */
export function ownMirrors({ view, form }: Cluster): Mirror<KubernetesObject>[] {
  return [view.jobs, ...form.mirrors];
}

/** Returns whether it came true in time. */
export async function until(limitMs: number, isTrue: () => Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + limitMs;
  while (!(await isTrue())) {
    if (performance.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { Outage } from '../../../domain/support/errors.js';
import type { WorkloadRef } from '../../../domain/workload/spec.js';
import type { Kind } from './api.js';
import { ownMirrors, until, type Cluster } from './cluster.js';
import type { Mirror } from './mirror.js';
import { anchorName, LABELS, workloadKey } from './names.js';

/** After this the caller is told what is left, and asks again. */
const TIMEOUT_MS = 45_000;

/** Returns once no object and no pod of the workload is left. */
export async function removeWorkload(cluster: Cluster, ref: WorkloadRef): Promise<void> {
  const { site, api, view, revocations } = cluster;
  await revocations.revoke(ref);
  const workload = workloadKey(site.installation, ref);
  const livePods = async (): Promise<V1Pod[]> =>
    (await api.list<V1Pod>('Pod', { labelSelector: `${LABELS.workload}=${workload}` })).items;
  const isStaying = ({ metadata }: KubernetesObject): boolean => !metadata!.deletionTimestamp;

  // In the foreground, an object stays until what it owns is gone, a ReplicaSet that has yet to make its pod included.
  for (const mirror of ownMirrors(cluster)) {
    for (const object of (await mirror.of(workload)).filter(isStaying))
      await api.delete(mirror.kind, object, 'Foreground');
  }
  await api.delete('Lease', { metadata: { name: anchorName(workload) } });

  const mirrors = new Set([
    ...ownMirrors(cluster),
    view.deployments,
    view.services,
    view.pods,
  ] as Mirror<KubernetesObject>[]);
  let left: string[] = [];
  const isGone = await until(TIMEOUT_MS, async () => {
    left = [];
    for (const mirror of mirrors) left.push(...(await mirror.of(workload)).map((each) => describe(mirror.kind, each)));
    // A mirror may be behind, so the last word is the API server's.
    if (left.length === 0) left = (await livePods()).map((pod) => describe('Pod', pod));
    return left.length === 0;
  });
  if (isGone) return;
  // One whose owner was deleted with --cascade=orphan is never collected.
  for (const pod of (await livePods()).filter(isStaying)) await api.delete('Pod', pod);
  throw new Outage(`${ref.name} is not gone yet: ${left.join(', ')}`);
}

/** Returns once no more than `replicas` pods are left. One that is stopping still has its GPU. */
export async function scaleWorkload(
  { site, api, view, form }: Cluster,
  ref: WorkloadRef,
  replicas: number,
): Promise<void> {
  const workload = workloadKey(site.installation, ref);
  const mirror = form.mirrors[0]!;
  for (const object of await mirror.of(workload)) await api.patch(mirror.kind, object, form.scaled(replicas));
  const holding = async (): Promise<number> =>
    (await view.pods.of(workload)).filter(({ status }) => status?.phase !== 'Failed').length;
  if (await until(TIMEOUT_MS, async () => (await holding()) <= replicas)) return;
  throw new Outage(`${ref.name} still has ${await holding()} pods, and is to have ${replicas}`);
}

function describe(kind: Kind, { metadata }: KubernetesObject): string {
  const finalizers = metadata!.deletionTimestamp && metadata!.finalizers?.join(', ');
  return `the ${kind} ${metadata!.name}${finalizers ? ` (held by ${finalizers})` : ''}`;
}

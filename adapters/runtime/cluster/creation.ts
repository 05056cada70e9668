import type { KubernetesObject, V1Lease } from '@kubernetes/client-node';
import { Outage, Refusal } from '../../../domain/support/errors.js';
import type { WorkloadRef } from '../../../domain/workload/spec.js';
import { Revoked } from '../runtime.js';
import { ApiError, type Kind } from './api.js';
import { ownMirrors, until, type Cluster, type ClusterManifest } from './cluster.js';
import { obstacleOfAdmission } from './diagnosis.js';
import { labelledJob, nextRun } from './jobs.js';
import { anchorName, ANNOTATIONS, LABELS, refOf, workloadKey, workloadOf } from './names.js';
import { removeWorkload } from './removal.js';

const LEASE = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
const MIRROR_LAG_LIMIT_MS = 10_000;

/**
 * Creates what the workload lacks. Its objects are owned by a Lease object, which is made before the lease is checked.
 * So what an attempt creates after a removal has lost its owner, and Kubernetes collects it even if the attempt dies.
 */
export async function ensureWorkload(
  cluster: Cluster,
  ref: WorkloadRef,
  { owner, objects }: ClusterManifest,
): Promise<void> {
  const { site, form, revocations } = cluster;
  const workload = workloadKey(site.installation, ref);
  const missing = await missingOf(cluster, workload, objects);
  if (missing.length === 0) return;
  await cluster.key.ensure();

  const leased = { [LABELS.workload]: workload };
  const labels = { ...objects[0]!.metadata!.labels, ...leased };
  const annotations = { [ANNOTATIONS.name]: ref.name, [ANNOTATIONS.lease]: ref.lease, [ANNOTATIONS.owner]: owner };
  const name = anchorName(workload);
  const anchor = await create<V1Lease>(cluster, { ...LEASE, metadata: { name, labels, annotations } });
  const refuseIfRevoked = async (): Promise<void> => {
    if (!(await revocations.isRevoked(ref))) return;
    await removeWorkload(cluster, ref);
    throw new Revoked(`${ref.name} has been removed`);
  };

  await refuseIfRevoked();
  const ownerReferences = [{ ...LEASE, name, uid: anchor.metadata!.uid! }];
  for (const each of missing) {
    const { metadata: own, ...rest } = each.kind === 'Job' ? labelledJob(each, leased) : form.labelled(each, leased);
    const metadata = { ...own, labels, annotations: { ...own?.annotations, ...annotations }, ownerReferences };
    await create(cluster, { ...rest, metadata });
  }
  await refuseIfRevoked();

  // Whoever observes it next must not find it absent.
  for (const { kind, metadata } of missing) {
    const mirror = ownMirrors(cluster).find((each) => each.kind === kind)!;
    await until(MIRROR_LAG_LIMIT_MS, async () =>
      (await mirror.of(workload)).some((each) => each.metadata!.name === metadata!.name),
    );
  }
}

async function missingOf(
  { view, form }: Cluster,
  workload: string,
  objects: KubernetesObject[],
): Promise<KubernetesObject[]> {
  if (objects[0]?.kind === 'Job') return nextRun(view, workload, objects[0]);
  const present = await Promise.all(form.mirrors.map((mirror) => mirror.of(workload)));
  return objects.filter((_, index) => present[index]!.length === 0);
}

/** Returns the object, also if another attempt made it. */
async function create<Item extends KubernetesObject>(cluster: Cluster, object: Item): Promise<Item> {
  const { api, site, revocations } = cluster;
  const kind = object.kind as Kind;
  const name = object.metadata!.name!;
  const made = await api.create(object).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
    const mayPass =
      /(exceeded|status unknown for) quota/.test(error.message) && !obstacleOfAdmission(error.message).hopeless;
    throw new (mayPass ? Outage : Refusal)(`Cannot create the ${kind} ${name}. ${error.message}`);
  });
  const present = made ?? (await api.get<Item>(kind, name));
  if (!present || present.metadata!.deletionTimestamp) throw new Outage(`An earlier ${kind} ${name} is being deleted`);
  if (workloadOf(present) === workloadOf(object)) return present;

  const earlier = refOf(site.installation, present);
  if (earlier && (await revocations.isRevoked(earlier))) {
    await removeWorkload(cluster, earlier);
    return create(cluster, object);
  }
  throw new Refusal(
    `The namespace ${site.namespace} already has a ${kind} named ${name}, which this run did not make. ` +
      'Delete it if it is not needed, or resubmit to take the next name.',
  );
}

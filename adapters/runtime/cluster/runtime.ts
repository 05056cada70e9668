import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1Job, V1Lease } from '@kubernetes/client-node';
import { Outage, Refusal } from '../../../domain/errors.js';
import type { Manifest, WorkloadRef, WorkloadSpec } from '../../../domain/workload.js';
import { directEndpoint } from '../direct.js';
import { Revoked, type Endpoint, type LogLine, type Observation, type Runtime } from '../runtime.js';
import { ApiError, type Api, type Kind } from './api.js';
import { obstacleOfAdmission } from './diagnosis.js';
import { proxiedEndpoint, urlOf } from './endpoints.js';
import { incarnationOf, jobName, observeRun, renderJob, runsOf } from './jobs.js';
import { Logs } from './logs.js';
import type { Mirror } from './mirror.js';
import { ANNOTATIONS, LABELS, workloadKey, workloadOf } from './names.js';
import type { Site } from './pods.js';
import { tellingPod } from './replicas.js';
import type { ServiceForm } from './service-form.js';
import type { View } from './view.js';

/** Remembers the leases that were revoked. A cluster must be left with no object, so it cannot do that itself. */
export interface Revocations {
  revoke(ref: WorkloadRef): Promise<void>;
  isRevoked(ref: WorkloadRef): Promise<boolean>;
}

export interface ClusterParts {
  name: string;
  site: Site;
  api: Api;
  view: View;
  form: ServiceForm;
  revocations: Revocations;
}

interface ClusterManifest extends Manifest {
  namespace: string;
  owner: string;
  replicas?: number;
  /** As they are sent, but for the labels of a lease and the reference to it. */
  objects: KubernetesObject[];
}

const POLL_MS = 25;
const MIRROR_LAG_LIMIT_MS = 10_000;
/** After this the caller is told what is left, and asks again. */
const REMOVAL_LIMIT_MS = 60_000;

/**
 * Runs jobs and services in one namespace. All objects of a workload are owned by a Lease object, which is made before
 * the lease is checked. So what a late attempt creates has lost its owner, and Kubernetes collects it.
 */
export class ClusterRuntime implements Runtime {
  private readonly podLogs: Logs;

  constructor(private readonly parts: ClusterParts) {
    this.podLogs = new Logs(parts.api);
  }

  render(spec: WorkloadSpec): ClusterManifest {
    const { name, site, form } = this.parts;
    const base = { runtime: name, namespace: site.namespace, installation: site.installation, owner: spec.owner };
    if (spec.kind === 'job') return { ...base, objects: [renderJob(site, spec)] };
    const { placement } = spec;
    if (!placement) throw new Error(`${spec.name} has no hardware class`);
    // Through JSON, so that no two fields share an object, and a manifest is the same once it has been stored.
    const objects = JSON.parse(JSON.stringify(form.render({ ...spec, placement }))) as KubernetesObject[];
    return { ...base, replicas: placement.replicas, objects };
  }

  async ensure(ref: WorkloadRef, manifest: Manifest): Promise<void> {
    const { api, form, revocations } = this.parts;
    const { owner, objects } = manifest as ClusterManifest;
    const workload = this.keyOf(ref);
    const missing = await this.missingOf(workload, objects);
    if (missing.length === 0) return;

    const labels = { [LABELS.workload]: workload };
    const annotations = { [ANNOTATIONS.name]: ref.name, [ANNOTATIONS.lease]: ref.lease, [ANNOTATIONS.owner]: owner };
    const identity = { labels: { ...objects[0]!.metadata!.labels, ...labels }, annotations };
    const type = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
    const anchor = await this.create<V1Lease>({ ...type, metadata: { name: `slipway-${workload}`, ...identity } });
    const refuseIfRevoked = async (): Promise<void> => {
      if (!(await revocations.isRevoked(ref))) return;
      await api.delete('Lease', anchor);
      await this.remove(ref);
      throw new Revoked(`${ref.name} has been removed`);
    };
    await refuseIfRevoked();

    const ownerReferences = [{ ...type, name: anchor.metadata!.name!, uid: anchor.metadata!.uid! }];
    for (const object of missing) {
      const { metadata: own, ...rest } = object.kind === 'Job' ? labelledJob(object, labels) : form.labelled(object, labels);
      const metadata = { ...own, labels: identity.labels, annotations: { ...own?.annotations, ...annotations }, ownerReferences };
      await this.create({ ...rest, metadata });
    }
    await refuseIfRevoked();
    // Whoever observes it next must not find it absent.
    await until(MIRROR_LAG_LIMIT_MS, async () => {
      const shown = await Promise.all(this.mirrors.map((mirror) => mirror.of(workload)));
      const has = ({ kind, metadata }: KubernetesObject): boolean =>
        shown[this.mirrors.findIndex((mirror) => mirror.kind === kind)]!.some((each) => each.metadata!.name === metadata!.name);
      return missing.every(has);
    });
  }

  async observe(ref: WorkloadRef): Promise<Observation> {
    const { view, form } = this.parts;
    const workload = this.keyOf(ref);
    const run = (await runsOf(view, workload)).at(-1);
    if (run) return observeRun(view, run);
    for (const mirror of form.mirrors) if ((await mirror.of(workload)).length === 0) return { state: 'absent' };
    return form.observe(workload);
  }

  async logs(ref: WorkloadRef, from: { after?: string } | { last: number }): Promise<LogLine[]> {
    const { view } = this.parts;
    const runs = await runsOf(view, this.keyOf(ref));
    if (!('last' in from)) return this.podLogs.after(runs, from.after);
    const run = runs.at(-1);
    const pod = run ? run.pod : await tellingPod(view, this.keyOf(ref));
    return pod ? this.podLogs.last(pod, from.last, run ? incarnationOf(run) : pod.metadata!.name!) : [];
  }

  async scale(ref: WorkloadRef, manifest: Manifest): Promise<void> {
    const { api, view, form } = this.parts;
    const { replicas = 1 } = manifest as ClusterManifest;
    const [mirror] = form.mirrors;
    for (const object of await mirror!.of(this.keyOf(ref))) await api.patch(mirror!.kind, object, form.scaled(replicas));
    // A pod that is stopping still has its GPU.
    const holding = async (): Promise<number> =>
      (await view.pods.of(this.keyOf(ref))).filter(({ status }) => status?.phase !== 'Failed').length;
    if (await until(REMOVAL_LIMIT_MS, async () => (await holding()) <= replicas)) return;
    throw new Outage(`${ref.name} still has ${await holding()} pods, and is to have ${replicas}`);
  }

  async remove(ref: WorkloadRef): Promise<void> {
    const { api, view, revocations } = this.parts;
    await revocations.revoke(ref);
    const workload = this.keyOf(ref);
    const query = { labelSelector: `${LABELS.workload}=${workload}` };
    const listed = async (kind: Kind): Promise<KubernetesObject[]> => (await api.list<KubernetesObject>(kind, query)).items;

    // The garbage collector would do, but it may be slow. The pods are left to it.
    for (const mirror of this.mirrors) {
      const present = (await mirror.of(workload)).filter(({ metadata }) => !metadata!.deletionTimestamp);
      for (const object of present) await api.delete(mirror.kind, object);
    }
    // Asked of the API server itself, since a mirror may be behind.
    const anchor = await api.get<V1Lease>('Lease', `slipway-${workload}`);
    if (anchor) await api.delete('Lease', anchor);

    const everything = [...new Set([...this.mirrors, view.deployments, view.services, view.pods])] as Mirror<KubernetesObject>[];
    let left: string[] = [];
    const isGone = await until(REMOVAL_LIMIT_MS, async () => {
      left = [];
      for (const mirror of everything) left.push(...(await mirror.of(workload)).map((each) => describe(mirror.kind, each)));
      if (left.length === 0) left = (await listed('Pod')).map((pod) => describe('Pod', pod));
      return left.length === 0;
    });
    if (isGone) return;
    // One whose owner someone has taken off is not collected.
    for (const pod of await listed('Pod')) if (!pod.metadata!.deletionTimestamp) await api.delete('Pod', pod);
    throw new Outage(`${ref.name} is not gone yet: ${left.join(', ')}`);
  }

  async list(): Promise<(WorkloadRef & { owner: string })[]> {
    const found = new Map<string, WorkloadRef & { owner: string }>();
    for (const mirror of [this.parts.view.leases as Mirror<KubernetesObject>, ...this.mirrors]) {
      for (const object of await mirror.all()) {
        const { [ANNOTATIONS.name]: name, [ANNOTATIONS.lease]: lease, [ANNOTATIONS.owner]: owner } = object.metadata!.annotations ?? {};
        if (!name || !lease || !owner || workloadOf(object) !== this.keyOf({ name, lease })) continue;
        found.set(workloadOf(object)!, { name, lease, owner });
      }
    }
    return [...found.values()];
  }

  /** From what was last known, so that models answer while the API server is down. */
  async endpoint(ref: WorkloadRef): Promise<Endpoint | undefined> {
    const { api, view, form, site } = this.parts;
    const [service] = await view.services.lastKnown(this.keyOf(ref));
    const url = service && (urlOf(service) ?? (await form.addressOf(this.keyOf(ref))));
    if (!url) return undefined;
    return { ...(site.reach === 'proxy' ? proxiedEndpoint(api, service) : directEndpoint(url)), url };
  }

  /** Of the kinds that this runtime creates under a lease. */
  private get mirrors(): Mirror<KubernetesObject>[] {
    return [this.parts.view.jobs as Mirror<KubernetesObject>, ...this.parts.form.mirrors];
  }

  private keyOf(ref: WorkloadRef): string {
    return workloadKey(this.parts.site.installation, ref);
  }

  /** For a job whose last run has ended, the next run. */
  private async missingOf(workload: string, objects: KubernetesObject[]): Promise<KubernetesObject[]> {
    const { view, form } = this.parts;
    const [first] = objects;
    if (first?.kind !== 'Job') {
      const present = await Promise.all(form.mirrors.map((mirror) => mirror.of(workload)));
      return objects.filter((_, index) => present[index]!.length === 0);
    }
    const last = (await runsOf(view, workload)).at(-1);
    if (last && (await observeRun(view, last)).state !== 'exited') return [];
    const name = jobName(first.metadata!.name!, workload, (last?.number ?? 0) + 1);
    return [{ ...first, metadata: { ...first.metadata, name } }];
  }

  /** Returns the object, also if another attempt made it. */
  private async create<Item extends KubernetesObject>(object: Item): Promise<Item> {
    const { api } = this.parts;
    const [kind, name] = [object.kind as Kind, object.metadata!.name!];
    const made = await api.create(object).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      const mayPass = /exceeded quota|status unknown for quota/.test(error.message) && !obstacleOfAdmission(error.message).hopeless;
      throw new (mayPass ? Outage : Refusal)(`Cannot create the ${kind} ${name}. ${error.message}`);
    });
    const present = made ?? (await api.get<Item>(kind, name));
    if (!present || present.metadata!.deletionTimestamp) throw new Outage(`An earlier ${kind} ${name} is being deleted`);
    if (workloadOf(present) === workloadOf(object)) return present;

    const { labels, annotations } = present.metadata!;
    const earlier = { name: annotations?.[ANNOTATIONS.name] ?? '', lease: annotations?.[ANNOTATIONS.lease] ?? '' };
    if (labels?.[LABELS.installation] === this.parts.site.installation && (await this.parts.revocations.isRevoked(earlier))) {
      await this.remove(earlier);
      return this.create(object);
    }
    throw new Refusal(
      `The namespace ${api.namespace} already has a ${kind} named ${name}, which this run did not make. ` +
        'Delete it if it is not needed, or resubmit to take the next name.',
    );
  }
}

function labelledJob(job: V1Job, labels: Record<string, string>): V1Job {
  const { template } = job.spec!;
  return { ...job, spec: { ...job.spec, template: { ...template, metadata: { labels: { ...template.metadata!.labels, ...labels } } } } };
}

function describe(kind: Kind, { metadata }: KubernetesObject): string {
  const finalizers = metadata!.deletionTimestamp && metadata!.finalizers?.join(', ');
  return `the ${kind} ${metadata!.name}${finalizers ? ` (held by ${finalizers})` : ''}`;
}

/** Returns whether it came true in time. */
async function until(limitMs: number, isTrue: () => Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + limitMs;
  while (!(await isTrue())) {
    if (performance.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

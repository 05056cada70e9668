import type { KubernetesObject } from '@kubernetes/client-node';
import { Refusal } from '../../../domain/support/errors.js';
import type { Manifest, WorkloadRef, WorkloadSpec } from '../../../domain/workload/spec.js';
import { directEndpoint } from '../direct.js';
import type { Endpoint, LogLine, Observation, Runtime } from '../runtime.js';
import { ownMirrors, type Cluster, type ClusterManifest } from './cluster.js';
import { ensureWorkload } from './creation.js';
import { keyless, proxiedEndpoint, urlOf } from './endpoints.js';
import { incarnationOf, observeRun, renderJob, runsOf } from './jobs.js';
import { Logs } from './logs.js';
import { refOf, workloadKey, workloadOf } from './names.js';
import { removeWorkload, scaleWorkload } from './removal.js';
import { tellingPod } from './replicas.js';

/** Runs jobs and services in one namespace of a cluster. */
export class ClusterRuntime implements Runtime {
  private readonly podLogs: Logs;

  constructor(
    private readonly name: string,
    private readonly cluster: Cluster,
  ) {
    this.podLogs = new Logs(cluster.api);
  }

  render(spec: WorkloadSpec): ClusterManifest {
    const { site, form } = this.cluster;
    const base = { runtime: this.name, namespace: site.namespace, installation: site.installation, owner: spec.owner };
    if (spec.kind === 'job') return { ...base, objects: [renderJob(site, spec)] };
    const { placement } = spec;
    if (!placement) throw new Error(`${spec.name} has no hardware class`);
    // Through JSON, so that a manifest is the same before and after it is stored.
    const objects = JSON.parse(JSON.stringify(form.render({ ...spec, placement }))) as KubernetesObject[];
    return { ...base, replicas: placement.replicas, objects };
  }

  ensure(ref: WorkloadRef, manifest: Manifest): Promise<void> {
    return ensureWorkload(this.cluster, ref, manifest as ClusterManifest);
  }

  async observe(ref: WorkloadRef): Promise<Observation> {
    const { view, form, key } = this.cluster;
    const workload = this.keyOf(ref);
    const run = (await runsOf(view, workload)).at(-1);
    if (run) return observeRun(view, run);
    for (const mirror of form.mirrors) if ((await mirror.of(workload)).length === 0) return { state: 'absent' };
    // Its next pod could not start without the Secret. If that cannot be put back, the pod will say so.
    await key.ensure().catch(() => undefined);
    return form.observe(workload);
  }

  async logs(ref: WorkloadRef, from: { after?: string } | { last: number }): Promise<LogLine[]> {
    const { view } = this.cluster;
    const runs = await runsOf(view, this.keyOf(ref));
    if (!('last' in from)) return this.podLogs.after(runs, from.after);
    const run = runs.at(-1);
    const pod = run ? run.pod : await tellingPod(view, this.keyOf(ref));
    return pod ? this.podLogs.last(pod, from.last, run ? incarnationOf(run) : pod.metadata!.name!) : [];
  }

  scale(ref: WorkloadRef, manifest: Manifest): Promise<void> {
    return scaleWorkload(this.cluster, ref, (manifest as ClusterManifest).replicas ?? 1);
  }

  remove(ref: WorkloadRef): Promise<void> {
    return removeWorkload(this.cluster, ref);
  }

  async list(name?: string): Promise<(WorkloadRef & { owner: string })[]> {
    const { site, view } = this.cluster;
    const found = new Map<string | undefined, WorkloadRef & { owner: string }>();
    for (const mirror of [view.leases, ...ownMirrors(this.cluster)]) {
      for (const object of await mirror.all()) {
        const ref = refOf(site.installation, object);
        if (ref && ref.name === (name ?? ref.name)) found.set(workloadOf(object), ref);
      }
    }
    return [...found.values()];
  }

  /** From what was last known, so that models answer while the API server is down. */
  async endpoint(ref: WorkloadRef): Promise<Endpoint | undefined> {
    const { api, view, form, key, site } = this.cluster;
    const [[service], value] = await Promise.all([view.services.lastKnown(this.keyOf(ref)), key.valueOrRefusal()]);
    const url = service && (urlOf(service) ?? (await form.addressOf(this.keyOf(ref))));
    if (!url) return undefined;
    const reach = (apiKey?: string): Endpoint =>
      site.reach === 'proxy' ? proxiedEndpoint(api, service, apiKey) : directEndpoint(url, apiKey);
    return { ...(value instanceof Refusal ? keyless(reach(), value) : reach(value)), url };
  }

  private keyOf(ref: WorkloadRef): string {
    return workloadKey(this.cluster.site.installation, ref);
  }
}

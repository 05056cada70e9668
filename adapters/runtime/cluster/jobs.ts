import type { V1ContainerStatus, V1Job, V1Pod } from '@kubernetes/client-node';
import type { JobSpec } from '../../../domain/workload/spec.js';
import type { Observation } from '../runtime.js';
import {
  conditionOf,
  exitOf,
  failureOf,
  isOverdue,
  obstacleOfAdmission,
  obstacleOfPod,
  stoppedContainer,
} from './diagnosis.js';
import { fitted, LABEL_LIMIT } from './names.js';
import { jobPod, metadataOf, type Site } from './pods.js';
import type { View } from './view.js';

/** One start of a job. Slipway makes the next, so that it can tell an outage from a crash and wait as long as it is told. */
export interface JobRun {
  number: number;
  job: V1Job;
  pod: V1Pod | undefined;
}

export function renderJob(site: Site, spec: JobSpec): V1Job {
  const metadata = metadataOf(site, spec);
  const template = {
    metadata: { labels: metadata.labels, annotations: site.pod_annotations },
    spec: jobPod(site, spec),
  };
  // It has no time to live: its log may be read only after a long outage of the workers.
  return { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: { backoffLimit: 0, template } };
}

export function labelledJob(job: V1Job, labels: Record<string, string>): V1Job {
  const copy = structuredClone(job);
  const { template } = copy.spec!;
  template.metadata = { ...template.metadata, labels: { ...template.metadata!.labels, ...labels } };
  return copy;
}

/** None while a run is under way. Two who start the same run choose the same name, and so one of them starts it. */
export async function nextRun(view: View, workload: string, job: V1Job): Promise<V1Job[]> {
  const last = (await runsOf(view, workload)).at(-1);
  if (last && (await observeRun(view, last)).state !== 'exited') return [];
  const suffix = `-${workload.slice(0, 6)}-${(last?.number ?? 0) + 1}`;
  const name = fitted(job.metadata!.name!, LABEL_LIMIT - suffix.length) + suffix;
  return [{ ...job, metadata: { ...job.metadata, name } }];
}

/** Oldest first. */
export async function runsOf(view: View, workload: string): Promise<JobRun[]> {
  const jobs = await view.jobs.of(workload);
  const pods = await view.pods.of(workload);
  const runs = jobs.map((job) => ({
    number: Number(job.metadata!.name!.split('-').at(-1)),
    job,
    pod: pods.find(({ metadata }) => metadata!.ownerReferences?.some(({ uid }) => uid === job.metadata!.uid)),
  }));
  return runs.sort((a, b) => a.number - b.number);
}

export function incarnationOf({ number, job }: JobRun): string {
  return `${number}-${job.metadata!.uid!.slice(0, 8)}`;
}

/** The job's own container, beside which a service mesh may have put another. */
export function ownStatusOf({ job, pod }: JobRun): V1ContainerStatus | undefined {
  return pod?.status?.containerStatuses?.find(({ name }) => name === job.spec!.template.spec!.containers[0]!.name);
}

export async function observeRun(view: View, run: JobRun): Promise<Observation> {
  const { job, pod } = run;
  const incarnation = incarnationOf(run);
  const killed = (how: string): Observation => ({ state: 'exited', incarnation, crashed: false, how });

  if (pod) {
    const stopped = stoppedContainer(pod);
    if (stopped) return { ...exitOf(pod, stopped.name, stopped.end), incarnation };
    if (pod.status?.phase === 'Failed' || isOverdue(pod)) return killed(failureOf(pod));
    if (ownStatusOf(run)?.state?.running) return { state: 'running', incarnation };
    return { state: 'waiting', obstacle: obstacleOfPod(pod, await view.warningsOf(pod)) };
  }
  if (hasHadItsPod(job)) return killed('lost its pod');
  const refusal =
    !job.status?.active && (await view.warningsOf(job)).findLast(({ reason }) => reason === 'FailedCreate');
  return { state: 'waiting', obstacle: refusal ? obstacleOfAdmission(refusal.message ?? '') : undefined };
}

/**
 * By the counts too: a controller that first sees a pod as it is being deleted, as after a restart of the API server,
 * counts it and yet may never give the Job a condition.
 */
function hasHadItsPod({ status = {} }: V1Job): boolean {
  const { conditions, failed, succeeded, active, terminating } = status;
  if (['Failed', 'Complete'].some((type) => conditionOf(conditions, type)?.status === 'True')) return true;
  return Boolean(failed || succeeded) && !active && !terminating;
}

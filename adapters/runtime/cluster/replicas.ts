import { createHash } from 'node:crypto';
import type { V1Pod } from '@kubernetes/client-node';
import type { Observation } from '../runtime.js';
import {
  conditionOf,
  exitOf,
  failureOf,
  isLeaving,
  isReady,
  obstacleOfAdmission,
  obstacleOfPod,
  statusesOf,
  stoppedContainer,
} from './diagnosis.js';
import type { View } from './view.js';

/** A service as its pods show it. One ready pod is enough to be running. */
export async function observeReplicas(view: View, workload: string): Promise<Observation> {
  const pods = (await view.pods.of(workload)).filter((pod) => !isLeaving(pod));
  const ready = pods.filter(isReady);
  const others = await observeUnready(
    view,
    workload,
    pods.filter((pod) => !isReady(pod)),
  );
  if (ready.length === 0) return others;

  // A replica that joins is no restart.
  const readySince = (pod: V1Pod): string => String(conditionOf(pod.status?.conditions, 'Ready')?.lastTransitionTime);
  const [first] = ready.map((pod) => `${readySince(pod)} ${pod.metadata!.uid}`).sort();
  const restarts = pods.flatMap(statusesOf).reduce((sum, { restartCount }) => sum + restartCount, 0);
  const obstacle =
    others.state === 'exited' ? { waits_for: `a replica that ${others.how}`, hopeless: false } : others.obstacle;
  return { state: 'running', incarnation: digest(`${first} ${restarts}`), ready: ready.length, obstacle };
}

/** The one whose log says most about what is wrong. */
export async function tellingPod(view: View, workload: string): Promise<V1Pod | undefined> {
  const pods = (await view.pods.of(workload)).filter((pod) => !isLeaving(pod));
  return pods.find(stoppedContainer) ?? pods.find((pod) => !isReady(pod)) ?? pods[0];
}

async function observeUnready(
  view: View,
  workload: string,
  pods: V1Pod[],
): Promise<Extract<Observation, { state: 'waiting' | 'exited' }>> {
  for (const pod of pods) {
    const stopped = stoppedContainer(pod);
    if (!stopped) continue;
    const { name, end } = stopped;
    return { ...exitOf(pod, name, end), incarnation: digest(end.containerID ?? String(end.finishedAt)) };
  }
  for (const pod of pods) {
    const obstacle = obstacleOfPod(pod, await view.warningsOf(pod));
    if (obstacle) return { state: 'waiting', obstacle };
  }
  const [deployment] = await view.deployments.of(workload);
  const failure = conditionOf(deployment?.status?.conditions, 'ReplicaFailure');
  if (failure?.status === 'True') return { state: 'waiting', obstacle: obstacleOfAdmission(failure.message ?? '') };
  const failed = (await view.pods.of(workload)).findLast(({ status }) => status?.phase === 'Failed');
  if (!failed?.status?.reason || pods.length === 0) return { state: 'waiting' };
  return {
    state: 'waiting',
    obstacle: { waits_for: `a new pod. An earlier one ${failureOf(failed)}`, hopeless: false },
  };
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}

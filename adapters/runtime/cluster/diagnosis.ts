import type { CoreV1Event, V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { Observation, Obstacle } from '../runtime.js';

export type Exit = Extract<Observation, { state: 'exited' }>;
interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

const NEVER_PULLED = ['InvalidImageName', 'ErrImageNeverPull'];
const NOT_PULLED = ['ErrImagePull', 'ImagePullBackOff', 'ImageInspectError', 'RegistryUnavailable'];
/** A registry's answer, as against a registry that cannot be reached. */
const REGISTRY_REFUSAL = /not found|manifest unknown|unauthorized|access denied|403 Forbidden|does not exist/i;
const STUCK_EVENTS = ['FailedMount', 'FailedAttachVolume', 'FailedCreatePodSandBox'];
/** SIGKILL and SIGTERM. */
const KILLED_CODES = [137, 143];

export function conditionOf<Each extends Condition>(conditions: Each[] | undefined, type: string): Each | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isReady({ metadata, status }: V1Pod): boolean {
  return !metadata?.deletionTimestamp && conditionOf(status?.conditions, 'Ready')?.status === 'True';
}

/** It holds no GPU any more, or soon will not. */
export function isLeaving({ metadata, status }: V1Pod): boolean {
  return !!metadata?.deletionTimestamp || status?.phase === 'Failed' || status?.phase === 'Succeeded';
}

/** It should have stopped by now. A pod on a lost node is never seen to. */
export function isOverdue({ metadata }: V1Pod): boolean {
  return Date.now() > Date.parse(String(metadata?.deletionTimestamp));
}

/** For a pod that its node has ended or turned away. */
export function failureOf(pod: V1Pod): string {
  return evictionOf(pod) ?? `was stopped (${pod.status?.message ?? pod.status?.reason})`;
}

export function statusesOf({ status }: V1Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** Why a pod has no container running, if that is more than the usual course of starting. */
export function obstacleOfPod(pod: V1Pod, warnings: CoreV1Event[]): Obstacle | undefined {
  const scheduled = conditionOf(pod.status?.conditions, 'PodScheduled');
  if (scheduled?.status === 'False') {
    return { waits_for: `a node: ${scheduled.message ?? scheduled.reason}`, hopeless: false };
  }
  for (const { image, state } of statusesOf(pod)) {
    const { reason = '', message = '' } = state?.waiting ?? {};
    // The event comes at once, and the status some ten seconds later. While it backs off, older kubelets leave out the cause.
    const failure = warnings.findLast((event) => event.message?.startsWith(`Failed to pull image "${image}"`));
    const isPulled = statusesOf(pod).some((other) => other.image === image && other.imageID);
    if (NEVER_PULLED.includes(reason) || NOT_PULLED.includes(reason) || (failure && state?.waiting && !isPulled)) {
      const cause = failure?.message ?? message;
      const hopeless = NEVER_PULLED.includes(reason) || REGISTRY_REFUSAL.test(cause);
      return { waits_for: `the image ${image}, which cannot be pulled: ${cause}`, hopeless };
    }
    if (reason === 'CreateContainerConfigError') return { waits_for: `its configuration: ${message}`, hopeless: true };
    if (reason === 'CreateContainerError') return { waits_for: `its container: ${message}`, hopeless: false };
  }
  const isCreating = conditionOf(pod.status?.conditions, 'PodReadyToStartContainers')?.status !== 'True';
  const stuck = isCreating && warnings.findLast(({ reason = '' }) => STUCK_EVENTS.includes(reason));
  return stuck ? { waits_for: `its node: ${stuck.message}`, hopeless: false } : undefined;
}

/** For a controller's word that it may not create a pod. */
export function obstacleOfAdmission(message: string): Obstacle {
  // The pod's name is new at each try.
  const cause = message.replace(/^(Error creating: )?pods? "[^"]*" is forbidden: /i, '');
  const quota = /exceeded quota: .*requested: (\S+), used: .* limited: (\S+)/.exec(cause);
  if (!quota) {
    const hopeless =
      /failed quota|violates PodSecurity|(maximum|minimum) \S+ usage|serviceaccount .* not found|RuntimeClass .* not found|is invalid/;
    return { waits_for: `leave to create its pod: ${cause}`, hopeless: hopeless.test(cause) };
  }
  const requested = amountsOf(quota[1]!);
  const limited = amountsOf(quota[2]!);
  const hopeless = [...requested].some(([name, amount]) => amount > (limited.get(name) ?? Infinity));
  return { waits_for: `room in a quota: ${cause}`, hopeless };
}

/** The container that has ended and not run since. An init container that has done its work is not one. */
export function stoppedContainer(
  pod: V1Pod,
): { name: string; end: V1ContainerStateTerminated; isPrevious: boolean } | undefined {
  for (const status of statusesOf(pod)) {
    const { name, state, lastState } = status;
    const end = state?.terminated ?? (state?.waiting && lastState?.terminated);
    const isDone = end?.exitCode === 0 && pod.status?.initContainerStatuses?.includes(status);
    if (end && !isDone) return { name, end, isPrevious: !state?.terminated };
  }
  return undefined;
}

/** The main container if it has started, else the last that has. Statuses are sorted by name, so a proxy's may be last. */
export function workingContainer(pod: V1Pod): string | undefined {
  const started = statusesOf(pod).filter(({ state }) => !state?.waiting);
  return (started.find(({ name }) => name === pod.spec?.containers[0]?.name) ?? started.at(-1))?.name;
}

export function exitOf(pod: V1Pod, container: string, end: V1ContainerStateTerminated): Omit<Exit, 'incarnation'> {
  const { exitCode, reason, message } = end;
  const main = pod.spec?.containers[0];
  const where = container === main?.name ? '' : ` in its container ${container}`;
  const exit = (crashed: boolean, how: string): Omit<Exit, 'incarnation'> => ({
    state: 'exited',
    crashed,
    how: how + where,
  });

  if (reason === 'OOMKilled') {
    const spec = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])].find(
      ({ name }) => name === container,
    );
    return exit(true, `ran out of memory (OOMKilled at a limit of ${spec?.resources?.limits?.memory ?? "the node's"})`);
  }
  const eviction = exitCode !== 0 && evictionOf(pod);
  if (eviction) return exit(false, eviction);
  if (reason === 'StartError' || reason === 'ContainerCannotRun') return exit(true, `could not start (${message})`);
  if (KILLED_CODES.includes(exitCode)) return exit(false, 'was killed');
  return exit(exitCode !== 0, `exited with code ${exitCode}`);
}

export function evictionOf({ metadata, status }: V1Pod): string | undefined {
  const disruption = conditionOf(status?.conditions, 'DisruptionTarget');
  if (status?.reason === 'Evicted') return `was evicted (${status.message?.trim()})`;
  if (disruption?.status === 'True') return `was evicted (${disruption.message ?? disruption.reason})`;
  return metadata?.deletionTimestamp ? 'had its pod deleted' : undefined;
}

const SUFFIXES: Record<string, number> = {
  m: 1e-3,
  '': 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** From `requests.cpu=500m,limits.memory=2Gi`. */
function amountsOf(list: string): Map<string, number> {
  const amounts = [...list.matchAll(/([^=,]+)=([\d.]+)([A-Za-z]*)/g)];
  return new Map(
    amounts.map(([, name = '', number, suffix = '']) => [name, Number(number) * (SUFFIXES[suffix] ?? NaN)]),
  );
}

import type { V1Container, V1ObjectMeta, V1PodSpec } from '@kubernetes/client-node';
import type { KubernetesSettings } from '../../../domain/settings/cluster.js';
import type { FetchSpec } from '../../../domain/artifact/fetch-job.js';
import { MODEL_KEY_ENV, type JobSpec, type Placement, type ServiceSpec } from '../../../domain/workload/spec.js';
import { keyVariable } from './model-key.js';
import { fitted, LABEL_LIMIT, LABELS } from './names.js';

export type PlacedService = ServiceSpec & { placement: Placement };
export interface Site extends KubernetesSettings {
  namespace: string;
}

export const ENGINE_PORT = 8080;
/** Where an engine listens, on its pod's loopback, when a key proxy has the pod's port. */
const INNER_PORT = 8079;
const MODEL_FOLDER = '/mnt/models';
/** Where the Dockerfile puts the build. */
const JOBS_FOLDER = '/app/dist/jobs';
const MIB = 2 ** 20;
const FETCH_MEMORY = 512 * MIB;
const KEY_PROXY = { name: 'key-proxy', cpu: 0.1, memory: 256 * MIB };
const SCRATCH = { name: 'scratch', mountPath: '/tmp' };
const MODEL = { name: 'model', mountPath: MODEL_FOLDER };

export function metadataOf(
  { namespace, installation }: Site,
  spec: JobSpec | ServiceSpec,
  name = spec.name,
): V1ObjectMeta {
  const labels = {
    'app.kubernetes.io/managed-by': 'slipway',
    [LABELS.installation]: installation,
    [LABELS.name]: fitted(spec.name, LABEL_LIMIT),
    [LABELS.role]: spec.kind === 'job' ? 'job' : 'model',
  };
  return { name, namespace, labels };
}

/** For a model's pods. EKS would otherwise hand the account's cloud role to the engine as well. */
export function serviceAnnotations(site: Site, engine: string): Record<string, string> {
  return { 'eks.amazonaws.com/skip-containers': `${engine},${KEY_PROXY.name}`, ...site.pod_annotations };
}

export function jobPod(site: Site, { program, args }: JobSpec): V1PodSpec {
  const { cpu, memory } = site.jobs;
  const container = { ...slipwayContainer(site, program, args), resources: resourcesOf(cpu, memory) };
  if (program === 'load') container.env!.push(keyVariable(site.installation, MODEL_KEY_ENV));
  return { ...podOf(site, site.jobs), restartPolicy: 'Never', containers: [container] };
}

/** The engine, after an init container that fetches its artifact and checks each part. `names` are those two's. */
export function modelPod(site: Site, spec: PlacedService, names: { engine: string; fetch: string }): V1PodSpec {
  const { hardware } = spec.placement;
  const pod = podOf(site, hardware);
  const wanted: FetchSpec = { artifact_uri: spec.artifact_uri, folder: MODEL_FOLDER };
  const fetch = {
    ...slipwayContainer(site, 'fetch', [JSON.stringify(wanted)]),
    name: names.fetch,
    resources: resourcesOf(hardware.cpu, FETCH_MEMORY),
    volumeMounts: [SCRATCH, MODEL],
  };
  return {
    ...pod,
    runtimeClassName: hardware.runtime_class,
    initContainers: [fetch],
    containers: [
      engineContainer(site, spec, names.engine),
      ...(spec.has_open_routes ? [keyProxyContainer(site, spec)] : []),
    ],
    // The 64 MiB that a container gets are too few for engines that work in several processes.
    volumes: [...pod.volumes!, { name: 'shm', emptyDir: { medium: 'Memory' } }, { name: MODEL.name, emptyDir: {} }],
  };
}

/** It reads untrusted weights, so it gets no secret but the key that it asks for. */
function engineContainer(site: Site, spec: PlacedService, name: string): V1Container {
  const { hardware, memory } = spec.placement;
  const [host, port] = spec.has_open_routes ? ['127.0.0.1', INNER_PORT] : ['0.0.0.0', ENGINE_PORT];
  const filled: Record<string, string> = { '{host}': host, '{port}': String(port) };
  const args = spec.args.map((arg) => filled[arg] ?? arg.replace('{artifact}', MODEL_FOLDER));
  const gpus = hardware.gpus > 0 ? { [hardware.gpu_resource]: String(hardware.gpus) } : {};
  const health = { httpGet: { path: spec.health_path, port: ENGINE_PORT }, timeoutSeconds: 10 };
  const container = containerOf(site, name, hardware.command ?? [spec.program], args, spec.env);
  return {
    ...container,
    env: [...container.env!, keyVariable(site.installation, spec.api_key_env)],
    image: hardware.image ?? spec.image ?? site.image,
    // Also when it is the key proxy's, since KServe takes a Service's port from the first container.
    ports: [{ containerPort: ENGINE_PORT, protocol: 'TCP' }],
    resources: resourcesOf(hardware.cpu, memory, gpus),
    // A probe of the port alone would pass while the model loads. The deadline for that is Slipway's, not the kubelet's.
    startupProbe: { ...health, periodSeconds: 1, failureThreshold: 86_400 },
    readinessProbe: { ...health, periodSeconds: 1, failureThreshold: 10 },
    livenessProbe: { ...health, periodSeconds: 20, failureThreshold: 9 },
    volumeMounts: [SCRATCH, { name: 'shm', mountPath: '/dev/shm' }, { ...MODEL, readOnly: true }],
  };
}

function keyProxyContainer(site: Site, { health_path }: PlacedService): V1Container {
  const args = [String(ENGINE_PORT), String(INNER_PORT), health_path];
  const container = containerOf(site, KEY_PROXY.name, commandOf('key-proxy'), args);
  const env = [...container.env!, keyVariable(site.installation, MODEL_KEY_ENV)];
  return { ...container, env, resources: resourcesOf(KEY_PROXY.cpu, KEY_PROXY.memory) };
}

function podOf(
  site: Site,
  { node_selector, tolerations }: Pick<Site['jobs'], 'node_selector' | 'tolerations'>,
): Omit<V1PodSpec, 'containers'> {
  const { user } = site;
  return {
    serviceAccountName: site.service_account,
    automountServiceAccountToken: false,
    // A Service named vllm would otherwise set VLLM_PORT to a URL.
    enableServiceLinks: false,
    // As process 1, a program without a handler would ignore SIGTERM.
    shareProcessNamespace: true,
    terminationGracePeriodSeconds: 10,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user,
      runAsGroup: user,
      fsGroup: user,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    imagePullSecrets: site.image_pull_secrets.map((name) => ({ name })),
    nodeSelector: node_selector,
    tolerations,
    volumes: [{ name: SCRATCH.name, emptyDir: {} }],
  };
}

function slipwayContainer(site: Site, program: string, args: string[]): V1Container {
  return {
    ...containerOf(site, program, commandOf(program), args, site.env),
    envFrom: site.secret ? [{ secretRef: { name: site.secret } }] : undefined,
  };
}

function commandOf(program: string): string[] {
  return ['node', `${JOBS_FOLDER}/${program}/main.js`];
}

function containerOf(
  site: Site,
  name: string,
  command: string[],
  args: string[],
  env: Record<string, string> = {},
): V1Container {
  return {
    name,
    image: site.image,
    imagePullPolicy: site.image_pull_policy,
    command: command.map(literal),
    args: args.map(literal),
    env: Object.entries({ HOME: SCRATCH.mountPath, ...env }).map(([name, value]) => ({ name, value: literal(value) })),
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [SCRATCH],
  };
}

/** The processor has no limit, because throttling shows as latency. */
function resourcesOf(cpu: number, bytes: number, gpus: Record<string, string> = {}): V1Container['resources'] {
  const limits = { memory: `${Math.ceil(bytes / MIB)}Mi`, ...gpus };
  return { requests: { cpu: `${Math.round(cpu * 1000)}m`, ...limits }, limits };
}

/** The kubelet would replace `$(AWS_SECRET_ACCESS_KEY)` in a user's text with its value. */
function literal(text: string): string {
  return text.replaceAll('$', () => '$$');
}

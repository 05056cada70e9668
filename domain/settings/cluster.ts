import { z } from 'zod';
import { isJsonObject } from '../parsing/json.js';
import { choice, line, numeric, scalar, section, size } from '../parsing/fields.js';
import { cores, nodeChoice, plainVariables } from '../capacity/hardware.js';
import { MAX_PATH } from '../parsing/limits.js';
import { RUNTIMES, sharesMachine } from '../workload/runtimes.js';

const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be at most 63 lower-case letters, digits and dashes');
const objectName = z
  .string()
  .regex(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/, 'must be the name of a Kubernetes object');

export const kubernetesSettings = section({
  image: line(512)
    .optional()
    .describe(
      "The image built from Slipway's Dockerfile, at the workers' version. It runs jobs, and llama.cpp on a " +
        'CPU. A cluster runtime requires it.',
    ),
  image_pull_policy: choice(['Always', 'IfNotPresent', 'Never'])
    .default('IfNotPresent')
    .describe('The image pull policy of every pod.'),
  image_pull_secrets: z.array(objectName).default([]).describe('The Secrets that every pod may pull images with.'),
  namespace: dnsLabel
    .optional()
    .describe(
      "The namespace that Slipway works in. By default it is that of its own pod, or else of the kubeconfig's " +
        'context.',
    ),
  installation: dnsLabel
    .default('slipway')
    .describe(
      'The value of the label `slipway/installation`. Slipway touches nothing without that label, so give each ' +
        'installation in a namespace its own value.',
    ),
  kubeconfig: line(MAX_PATH)
    .optional()
    .describe(
      "The path of a kubeconfig file. By default Slipway uses `KUBECONFIG`, its pod's service account or " +
        '`~/.kube/config`.',
    ),
  context: line(253).optional().describe("The kubeconfig's context to use, in place of its current one."),
  reach: choice(['direct', 'proxy'])
    .optional()
    .describe(
      "How workers and servers reach a model: `direct` by its Service's address, or `proxy` through the API " +
        'server. The default is `direct` in a pod and `proxy` elsewhere.',
    ),
  service_account: objectName
    .optional()
    .describe(
      'The service account of the pods of jobs and models, such as one with a cloud role. Its token is not ' +
        "mounted. If this is not set, they have the namespace's default account.",
    ),
  secret: objectName
    .optional()
    .describe(
      'A Secret whose keys, such as `AWS_ACCESS_KEY_ID` and `HF_TOKEN`, become the environment of jobs and of ' +
        "the container that fetches a model's artifact. An engine never gets it.",
    ),
  env: plainVariables('put it in kubernetes.secret')
    .default({})
    .describe(
      'Environment variables that are not secret, such as `AWS_ENDPOINT_URL`, for the same containers as ' +
        '`kubernetes.secret`.',
    ),
  pod_annotations: z
    .record(line(317), scalar(4096))
    .default({})
    .describe('Annotations for the pods of jobs and models.'),
  user: numeric(z.int().min(1))
    .default(1000)
    .describe('The user and group id that the pods of jobs and models run as.'),
  jobs: section({
    cpu: cores.default(2).describe('The number of cores for each job.'),
    memory: size.prefault('2GiB').describe('The memory for each job.'),
    ...nodeChoice,
  }).describe("Jobs are conversions, quality checks and the load generator. Their scratch space is the node's disk."),
}).describe(
  'These apply to both cluster runtimes: see [Kubernetes and KServe](kubernetes.md). A worker or server ' +
    'will not start if the runtime, namespace or installation has changed while a model is deployed, so ' +
    'deactivate the models first and redeploy them afterwards.',
);
export type KubernetesSettings = z.output<typeof kubernetesSettings>;

/** A cluster has hardware to be strict with. The schema's own defaults are for a laptop. */
const CLUSTER_DEFAULTS = {
  latency_check: { limit: '3.5s', request_timeout: '20s' },
  profile: { samples: 200, max_concurrency: 195 },
  safety: { samples: 500, concurrency: 8 },
  deploy: { timeout: '30m' },
};

/** Lays a settings document that names a cluster runtime over the cluster's defaults. */
export function withClusterDefaults(document: unknown): unknown {
  if (!isJsonObject(document)) return document;
  const runtime = choice(RUNTIMES).safeParse(document.runtime).data;
  if (!runtime || sharesMachine({ runtime })) return document;
  const sections = Object.entries(CLUSTER_DEFAULTS).map(([key, defaults]): [string, unknown] => {
    const given = document[key] ?? {};
    return [key, isJsonObject(given) ? { ...defaults, ...given } : given];
  });
  return { ...document, ...Object.fromEntries(sections) };
}

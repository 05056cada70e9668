import { z } from 'zod';
import { choice, line, numeric, scalar, section, size } from '../parsing/fields.js';
import { cores, nodeChoice, plainVariables } from '../capacity/hardware.js';
import { MAX_PATH } from '../parsing/limits.js';

export const RUNTIMES = ['local', 'kubernetes', 'kserve'] as const;
export type RuntimeName = (typeof RUNTIMES)[number];

const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be at most 63 lower-case letters, digits and dashes');
const objectName = z
  .string()
  .regex(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/, 'must be the name of a Kubernetes object');

/** For both cluster runtimes. docs/kubernetes.md explains each key. */
export const kubernetesSettings = section({
  image: line(512).optional(),
  image_pull_policy: choice(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent'),
  image_pull_secrets: z.array(objectName).default([]),
  namespace: dnsLabel.optional(),
  installation: dnsLabel.default('slipway'),
  kubeconfig: line(MAX_PATH).optional(),
  context: line(253).optional(),
  reach: choice(['direct', 'proxy']).optional(),
  service_account: objectName.optional(),
  secret: objectName.optional(),
  env: plainVariables('put it in kubernetes.secret').default({}),
  pod_annotations: z.record(line(317), scalar(4096)).default({}),
  user: numeric(z.int().min(1)).default(1000),
  jobs: section({ cpu: cores.default(2), memory: size.prefault('2GiB'), ...nodeChoice }),
});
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
  if (!isMapping(document) || (choice(RUNTIMES).safeParse(document.runtime).data ?? 'local') === 'local') {
    return document;
  }
  const sections = Object.entries(CLUSTER_DEFAULTS).map(([key, defaults]): [string, unknown] => {
    const given = document[key] ?? {};
    return [key, isMapping(given) ? { ...defaults, ...given } : given];
  });
  return { ...document, ...Object.fromEntries(sections) };
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

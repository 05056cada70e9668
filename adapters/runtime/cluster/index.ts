import type { KubernetesSettings } from '../../../domain/settings/cluster.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { Revocations, Runtime } from '../runtime.js';
import { Api } from './api.js';
import { connectionOf } from './connection.js';
import { DeploymentForm } from './deployment.js';
import { KServeForm, nameLimit } from './kserve.js';
import { ModelKey } from './model-key.js';
import { ClusterRuntime } from './runtime.js';
import { Transport } from './transport.js';
import { View } from './view.js';

/** A letter, a dash and a hash, with room to spare. */
const SHORTEST_NAME = 12;

/** It connects on first use. */
export function clusterRuntime(
  name: 'kubernetes' | 'kserve',
  settings: KubernetesSettings,
  env: NodeJS.ProcessEnv,
  revocations: Revocations,
): Runtime {
  const { config, namespace, inside } = connectionOf(settings, env);
  if (name === 'kserve' && nameLimit(namespace) < SHORTEST_NAME) {
    throw new Refusal(
      `KServe cannot name services in a namespace as long as ${namespace}. Use one of at most 40 characters.`,
    );
  }
  const site = { ...settings, namespace, reach: settings.reach ?? (inside ? 'direct' : 'proxy') };
  const api = new Api(new Transport(config), namespace);
  const view = new View(api, site.installation);
  const form = name === 'kserve' ? new KServeForm(site, view) : new DeploymentForm(site, view);
  const key = new ModelKey(api, site.installation);
  return new ClusterRuntime(name, { site, api, view, form, key, revocations });
}

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import type { KubernetesSettings } from '../../../domain/settings/cluster.js';
import { messageOf, Refusal } from '../../../domain/support/errors.js';

export interface Connection {
  config: KubeConfig;
  namespace: string;
  /** This process is a pod of that cluster. */
  inside: boolean;
}

type Choice = Pick<KubernetesSettings, 'kubeconfig' | 'context' | 'namespace'>;

/** In kubectl's order. The client's own default would end at localhost:8080. */
export function connectionOf({ kubeconfig, context, namespace }: Choice, env: NodeJS.ProcessEnv): Connection {
  const named = kubeconfig ? [kubeconfig] : (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const inside = named.length === 0 && !!env.KUBERNETES_SERVICE_HOST;
  const config = new KubeConfig();
  if (inside) config.loadFromCluster();
  else loadFiles(config, named.length > 0 ? named : [join(env.HOME || homedir(), '.kube', 'config')]);

  if (context) config.setCurrentContext(context);
  const current = config.getContextObject(config.getCurrentContext());
  if (!current || !config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    throw new Refusal(
      `The kubeconfig has no usable context ${JSON.stringify(config.getCurrentContext() ?? '')}. ` +
        `Set kubernetes.context to one of: ${known.join(', ')}.`,
    );
  }
  return { config, namespace: namespace ?? (current.namespace?.trim() || 'default'), inside };
}

function loadFiles(config: KubeConfig, files: string[]): void {
  const present = files.filter((file) => existsSync(file));
  if (present.length === 0) {
    throw new Refusal(`There is no kubeconfig at ${files.join(' or ')}. Set kubernetes.kubeconfig or KUBECONFIG.`);
  }
  for (const [index, file] of present.entries()) {
    try {
      const each = index === 0 ? config : new KubeConfig();
      each.loadFromFile(file);
      if (each !== config) config.mergeConfig(each, !!config.getCurrentContext());
    } catch (error) {
      // The parser quotes the lines round a fault, and those may hold a key.
      throw new Refusal(`Cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
    }
  }
}

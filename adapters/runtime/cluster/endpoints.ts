import { isIPv6 } from 'node:net';
import type { V1Service } from '@kubernetes/client-node';
import type { Endpoint } from '../runtime.js';
import type { Api } from './api.js';

/** By its cluster IP, which needs no DNS. A headless Service has none. */
export function urlOf({ spec }: V1Service): string | undefined {
  const address = spec?.clusterIP;
  if (!address || address === 'None') return undefined;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${spec.ports?.[0]?.port}`;
}

/** For a process outside the cluster. These requests are not paced: they are users' own. */
export function proxiedEndpoint(api: Api, { metadata, spec }: V1Service): Endpoint {
  const port = spec?.ports?.[0];
  const base = api.pathOf('Service', `${metadata!.name}:${port?.name ?? port?.port}/proxy`);
  return {
    fetch: async (path, call) => {
      const body = await api.transport.send(base + path, call);
      return { status: body.statusCode ?? 0, body };
    },
  };
}

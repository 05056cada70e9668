import { isIPv6 } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { V1Service } from '@kubernetes/client-node';
import type { Refusal } from '../../../domain/support/errors.js';
import type { Endpoint } from '../runtime.js';
import type { Api } from './api.js';

/** By its cluster IP, which needs no DNS. A headless Service has none. */
export function urlOf({ spec }: V1Service): string | undefined {
  const address = spec?.clusterIP;
  if (!address || address === 'None') return undefined;
  return `http://${isIPv6(address) ? `[${address}]` : address}:${spec.ports?.[0]?.port}`;
}

/** For a process outside the cluster. These requests are not paced: they are users' own. */
export function proxiedEndpoint(api: Api, { metadata, spec }: V1Service, key: string | undefined): Endpoint {
  const port = spec?.ports?.[0];
  const base = api.pathOf('Service', `${metadata!.name}:${port?.name ?? port?.port}/proxy`);
  // The API server takes Authorization for itself, and passes other headers on.
  const headers = key ? { 'x-api-key': key } : undefined;
  return {
    fetch: async (path, call) => {
      const body = await api.transport.send(base + path, { ...call, headers });
      return { status: body.statusCode ?? 0, body };
    },
  };
}

/** For a process that may not read the key. A model that was deployed with none still answers it. */
export function keyless(endpoint: Endpoint, why: Refusal): Endpoint {
  return {
    fetch: async (path, call) => {
      const answer = await endpoint.fetch(path, call);
      if (answer.status !== 401) return answer;
      await buffer(answer.body);
      throw why;
    },
  };
}

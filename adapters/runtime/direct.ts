import type { Endpoint } from './runtime.js';

/** A service at an address that this process can reach. */
export function directEndpoint(base: string, apiKey?: string): Endpoint {
  const headers = { ...(apiKey && { authorization: `Bearer ${apiKey}` }), 'content-type': 'application/json' };
  return {
    fetch: async (path, { method, json, signal }) => {
      const { directFetch } = await import('./direct-fetch.js');
      const body = json === undefined ? undefined : JSON.stringify(json);
      return directFetch(base + path, { method, headers, body, signal });
    },
  };
}

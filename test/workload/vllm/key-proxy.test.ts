import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, expect, it } from 'vitest';
import { keyless } from '../../../adapters/runtime/cluster/endpoints.js';
import { directEndpoint } from '../../../adapters/runtime/direct.js';
import { Refusal } from '../../../domain/support/errors.js';
import { createKeyProxy } from '../../../adapters/engine/key-proxy.js';

const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

async function portOf(server: Server) {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function proxyTo(answer: (response: ServerResponse) => void) {
  const engine = createServer((_, response) => answer(response));
  const place = { host: '127.0.0.1', port: await portOf(engine) };
  const port = await portOf(createKeyProxy({ key: 'right', health_path: '/health', engine: place }));
  return { engine, url: `http://127.0.0.1:${port}` };
}

const KEYED = { headers: { authorization: 'Bearer right' } };

it('lets only the key through, in either header, and a probe', async () => {
  const { url } = await proxyTo((response) => response.end(response.req.headers.authorization));
  for (const path of ['/tokenize', '/classify', '/invocations', '/metrics', '/health', '/health/x']) {
    for (const headers of [{}, { authorization: 'Bearer wrong' }, { 'x-api-key': '' }])
      expect((await fetch(url + path, { method: 'POST', headers })).status).toBe(401);
  }
  expect((await fetch(`${url}/health`)).status).toBe(200);
  expect(await (await fetch(`${url}/v1/models`, { headers: { 'x-api-key': 'right' } })).text()).toBe('Bearer right');
  expect(() => createKeyProxy({ key: '', health_path: '/health', engine: {} })).toThrow(/no key/);
});

it('streams, and passes on a hang-up from either side', async () => {
  let writing: ServerResponse;
  const { url, engine } = await proxyTo((response) => (writing = response).write('first'));
  const reading = async () => {
    const reader = (await fetch(url, KEYED)).body!.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
    return reader;
  };
  const leaving = await reading();
  await Promise.all([once(writing!, 'close'), leaving.cancel()]);

  const staying = await reading();
  engine.close().closeAllConnections();
  await expect(staying.read()).rejects.toThrow();
  expect((await fetch(url, KEYED)).status).toBe(503);
});

it('tells a process that may not read the key why it is refused, and only then', async () => {
  const { url } = await proxyTo((response) => response.end());
  const endpoint = keyless(directEndpoint(url), new Refusal('No right to it'));
  expect((await endpoint.fetch('/health', { method: 'GET' })).status).toBe(200);
  await expect(endpoint.fetch('/tokenize', { method: 'POST' })).rejects.toThrow('No right to it');
});

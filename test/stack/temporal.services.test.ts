import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createSecureServer, type IncomingHttpHeaders } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { temporalSettings } from '../../adapters/settings/temporal.js';
import { freePort } from '../../adapters/system/ports.js';
import { SlipwayClient } from '../../client/api.js';
import { Temporal } from '../../client/temporal/index.js';
import { makeCertificate } from './certificates.js';
import { BARE_ENV, Programs, SLIPWAY } from './programs.js';

const NAMESPACE = 'not-the-default';
const folder = mkdtempSync(join(tmpdir(), 'slipway-tls-'));
const authority = makeCertificate(folder, 'authority');
const programs = new Programs();
let temporalAddress: string;

beforeAll(async () => {
  temporalAddress = await programs.startTemporal('--namespace', NAMESPACE);
});
afterAll(async () => {
  await programs.close();
  rmSync(folder, { recursive: true });
});

/** Ends TLS in front of the real server, and notes who made each call. */
async function startRelay({ clientCertificates }: { clientCertificates: boolean }) {
  const calls: { method: string; client: string; name: string; headers: IncomingHttpHeaders }[] = [];
  const ignore = () => {};
  const upstream = connect(`http://${temporalAddress}`).on('error', ignore);
  const { cert, key } = makeCertificate(folder, 'relay', authority);
  const server = createSecureServer({ cert, key, ca: authority.cert, requestCert: clientCertificates });
  server.on('stream', (stream, headers) => {
    const socket = stream.session!.socket as TLSSocket;
    const method = headers[':path']!.split('/').at(-1)!;
    calls.push({
      method,
      client: String(socket.getPeerCertificate().subject?.CN),
      name: String(socket.servername),
      headers,
    });
    const onward = upstream.request({ ...headers, ':scheme': 'http' }).on('error', ignore);
    let trailers = {};
    onward.on('trailers', (received) => (trailers = received));
    onward.on('response', (answer) => {
      if (stream.destroyed) return;
      if ('grpc-status' in answer) return stream.respond(answer, { endStream: true });
      stream.respond(answer, { waitForTrailers: true });
      onward.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('error', ignore).on('close', () => onward.destroy());
    stream.pipe(onward);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void (server.close(), upstream.destroy()));
  const env = {
    ...BARE_ENV,
    TEMPORAL_ADDRESS: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    TEMPORAL_NAMESPACE: NAMESPACE,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: authority.certFile,
    TEMPORAL_TLS_SERVER_NAME: 'service.test',
  };
  return { calls, env };
}

it('the worker and the server reach Temporal over TLS, with a client certificate and an API key', async () => {
  const relay = await startRelay({ clientCertificates: true });
  const home = join(folder, 'home');
  const envOf = (role: string) => {
    const { certFile, keyFile } = makeCertificate(folder, role, authority);
    return {
      ...relay.env,
      SLIPWAY_HOME: home,
      TEMPORAL_API_KEY: `key-of-the-${role}`,
      TEMPORAL_TLS_CLIENT_CERT_PATH: certFile,
      TEMPORAL_TLS_CLIENT_KEY_PATH: keyFile,
    };
  };
  const port = await freePort('127.0.0.1');
  const worker = programs.start([...SLIPWAY, 'worker'], envOf('worker'));
  const server = programs.start([...SLIPWAY, 'server', '--port', `${port}`], envOf('server'));
  await Promise.all([worker.says(/takes work/), server.says(/listens/)]);

  // Only a workflow and its activities can reach this verdict.
  const api = new SlipwayClient({ url: `http://127.0.0.1:${port}`, apiKey: apiKeyOf(home) });
  const { submission_id } = await api.submit({ model_repo: mkdtempSync(join(folder, 'empty-')) });
  const record = await api.settled(submission_id);
  expect(record).toMatchObject({ status: 'failed', stages: [{ name: 'inspect', outcome: 'failed' }] });
  expect((await api.serviceStatus()).temporal).toMatchObject({ reachable: true, workers: 1 });
  expect(await Promise.all([worker.stop('SIGTERM'), server.stop('SIGTERM')])).toEqual([0, 0]);

  const methodsOf = (role: string) => relay.calls.filter(({ client }) => client === role).map(({ method }) => method);
  expect(methodsOf('server')).toContain('StartWorkflowExecution');
  // The worker has two connections: a client's, and that of the SDK's core.
  expect(methodsOf('worker')).toEqual(expect.arrayContaining(['AddSearchAttributes', 'RespondActivityTaskCompleted']));
  const logins = new Set(relay.calls.map(({ client, name, headers }) => `${client} ${name} ${headers.authorization}`));
  expect([...logins].sort()).toEqual([
    'server service.test Bearer key-of-the-server',
    'worker service.test Bearer key-of-the-worker',
  ]);
  expect(worker.output() + server.output()).not.toContain('key-of-the');
});

it('an API key goes only to a server whose certificate is trusted', async () => {
  const relay = await startRelay({ clientCertificates: false });
  const ask = (env: NodeJS.ProcessEnv) => {
    const temporal = new Temporal(temporalSettings({ ...env, TEMPORAL_API_KEY: 'key' }));
    return temporal.stateOf('nothing').finally(() => temporal.close());
  };
  const { TEMPORAL_TLS_SERVER_CA_CERT_PATH, ...trustingOnlyTheUsual } = relay.env;
  await expect(ask(trustingOnlyTheUsual)).rejects.toThrow();
  expect(relay.calls).toEqual([]);
  expect(await ask(relay.env)).toBe('missing');
  expect(relay.calls.at(-1)!.headers).toMatchObject({ authorization: 'Bearer key', 'temporal-namespace': NAMESPACE });
});

import { createHash, timingSafeEqual } from 'node:crypto';
import { createServer, request as send, type RequestOptions, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';

export interface KeyProxyOptions {
  key: string;
  /** The one route that takes no key, since a kubelet's probe has none. */
  health_path: string;
  /** A place that others cannot reach. */
  engine: Pick<RequestOptions, 'host' | 'port' | 'socketPath'>;
}

/** Stands before an engine that would answer some routes without its key, and asks for the key on all of them. */
export function createKeyProxy({ key, health_path, engine }: KeyProxyOptions): Server {
  if (!key) throw new Error('The key proxy was given no key.');
  const authorization = `Bearer ${key}`;
  const wanted = hashOf(key);
  return createServer((request, response) => {
    const { method, url: path, headers } = request;
    const given = headers.authorization?.replace(/^Bearer /, '') ?? headers['x-api-key'];
    const isOpen = method === 'GET' && path === health_path;
    if (!isOpen && !(typeof given === 'string' && timingSafeEqual(hashOf(given), wanted))) {
      return refuse(response, 401, 'Invalid API Key');
    }

    // A connection each, which this side closes. If the engine did, a last empty write could fail before its answer is read.
    const own = { ...headers, authorization, connection: 'keep-alive' };
    const onward = send({ ...engine, method, path, headers: own, agent: false }, (answer) => {
      const { connection, 'keep-alive': _, ...passed } = answer.headers;
      pipeline(answer, response.writeHead(answer.statusCode!, passed), () => undefined);
    });
    onward.on('error', ({ message }) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 503, `it is loading, or has stopped (${message})`);
    });
    // This is what stops the engine writing for a caller that has left.
    response.on('close', () => onward.destroy());
    request.pipe(onward);
  });
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }));
}

function hashOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

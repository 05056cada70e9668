import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { KubernetesObject, V1Status } from '@kubernetes/client-node';
import { Outage, rootMessageOf } from '../../../domain/support/errors.js';
import { parseJson } from '../../../domain/parsing/json.js';
import { pacer } from './pace.js';
import type { Call, Transport } from './transport.js';

const PATHS = {
  Pod: 'api/v1/pods',
  Service: 'api/v1/services',
  Secret: 'api/v1/secrets',
  Event: 'api/v1/events',
  Deployment: 'apis/apps/v1/deployments',
  Job: 'apis/batch/v1/jobs',
  Lease: 'apis/coordination.k8s.io/v1/leases',
  InferenceService: 'apis/serving.kserve.io/v1beta1/inferenceservices',
};
export type Kind = keyof typeof PATHS;
export type Query = Record<string, string>;

/** The API server answered, and said no. */
export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const CALL_LIMIT_MS = 20_000;
/** The server ends a watch after this, so one that lasts longer has lost its connection. */
const WATCH_SECONDS = 45;

/** One namespace. A call throws `ApiError` if it is turned down, and `Outage` if it may work later. */
export class Api {
  // Apart, so that many jobs' logs hold up no teardown. Together they stay under 20 requests a second.
  private readonly pace = { objects: pacer(12, 30), logs: pacer(6, 6) };

  constructor(
    readonly transport: Transport,
    readonly namespace: string,
  ) {}

  pathOf(kind: Kind, name?: string, query: Query = {}): string {
    const path = PATHS[kind].replace(/\w+$/, (plural) => `namespaces/${this.namespace}/${plural}`);
    const search = String(new URLSearchParams(query));
    return `/${path}${name ? `/${name}` : ''}${search && `?${search}`}`;
  }

  get<Item>(kind: Kind, name: string): Promise<Item | undefined> {
    return unless(404, this.json<Item>(this.pathOf(kind, name), { method: 'GET' }));
  }

  list<Item>(kind: Kind, query: Query): Promise<{ items: Item[]; metadata: { resourceVersion: string } }> {
    return this.json(this.pathOf(kind, undefined, query), { method: 'GET' });
  }

  /** Undefined if the name is taken. */
  create<Item extends KubernetesObject>(object: Item): Promise<Item | undefined> {
    const path = this.pathOf(object.kind as Kind, undefined, { fieldManager: 'slipway', fieldValidation: 'Strict' });
    return unless(409, this.json<Item>(path, { method: 'POST', json: object }));
  }

  /** Creates it under its own name, to which a role can be held. A POST names nothing. */
  async apply(object: KubernetesObject): Promise<void> {
    const path = this.pathOf(object.kind as Kind, object.metadata!.name, { fieldManager: 'slipway' });
    await this.json(path, { method: 'PATCH', json: object, contentType: 'application/apply-patch+yaml' });
  }

  /** With `uid` in the patch, it fails on a successor of the same name. */
  async patch(kind: Kind, { metadata }: KubernetesObject, patch: object): Promise<void> {
    const json = { ...patch, metadata: { uid: metadata!.uid } };
    await this.json(this.pathOf(kind, metadata!.name), {
      method: 'PATCH',
      json,
      contentType: 'application/merge-patch+json',
    });
  }

  /** With a `uid`, that very object and no successor of its name. The API's own default policy would leave a Job's pods. */
  async delete(
    kind: Kind,
    { metadata }: KubernetesObject,
    propagationPolicy: 'Background' | 'Foreground' = 'Background',
  ): Promise<void> {
    const json = { propagationPolicy, preconditions: { uid: metadata!.uid } };
    await unless(404, unless(409, this.json(this.pathOf(kind, metadata!.name), { method: 'DELETE', json })));
  }

  /** Empty if the pod is gone, or the container has not started. */
  async log(pod: string, query: Query): Promise<string> {
    await this.pace.logs();
    return (
      (await unless(404, unless(400, this.read(this.pathOf('Pod', `${pod}/log`, query), { method: 'GET' })))) ?? ''
    );
  }

  /** Ends when the server ends it. It does not keep the process alive. */
  async *watch<Item>(kind: Kind, query: Query): AsyncGenerator<{ type: string; object: Item }> {
    await this.pace.objects();
    const watching = { ...query, watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: String(WATCH_SECONDS) };
    const signal = AbortSignal.timeout(WATCH_SECONDS * 1000 + CALL_LIMIT_MS);
    try {
      const response = await this.accepted(this.pathOf(kind, undefined, watching), { method: 'GET', signal });
      response.socket.unref();
      try {
        for await (const line of createInterface(response)) {
          const event = JSON.parse(line) as { type: string; object: Item & V1Status };
          if (event.type === 'ERROR') throw faultOf(event.object.code ?? 500, event.object.message ?? line);
          yield event;
        }
      } finally {
        if (!response.complete) response.destroy();
      }
    } catch (error) {
      throw this.translated(error);
    }
  }

  private async json<Result>(path: string, call: Call): Promise<Result> {
    await this.pace.objects();
    return JSON.parse(await this.read(path, call)) as Result;
  }

  private async read(path: string, call: Call): Promise<string> {
    try {
      return await text(await this.accepted(path, { ...call, signal: AbortSignal.timeout(CALL_LIMIT_MS) }));
    } catch (error) {
      throw this.translated(error);
    }
  }

  private async accepted(path: string, call: Call): Promise<IncomingMessage> {
    const response = await this.transport.send(path, call);
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    const body = await text(response);
    throw faultOf(status, (parseJson(body) as V1Status | undefined)?.message ?? body.slice(0, 300).trim());
  }

  private translated(error: unknown): Error {
    if (error instanceof ApiError || error instanceof Outage) return error;
    const { origin } = new URL(this.transport.server);
    return new Outage(`Cannot reach Kubernetes at ${origin}: ${rootMessageOf(error)}`, { cause: error });
  }
}

function faultOf(status: number, message: string): Error {
  const said = `Kubernetes answered ${status}: ${message}`;
  // A 401 may be a token that is about to be renewed.
  return status >= 500 || status === 429 || status === 401 ? new Outage(said) : new ApiError(status, said);
}

async function unless<Result>(status: number, call: Promise<Result>): Promise<Result | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ApiError && error.status === status) return undefined;
    throw error;
  }
}

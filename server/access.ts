import { createHash, timingSafeEqual } from 'node:crypto';
import type { Caller } from '../domain/keys.js';
import type { Submission } from '../domain/stored-submission.js';
import type { App, Context } from './context.js';
import { HttpError } from './errors.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every route that needs a key. */
    caller: Caller;
  }
}

const OPEN_ROUTES = ['/healthz', '/openapi.json'];
const MODEL_ROUTES = /^\/(v1|models)\/|^\/api\/battles(\/:id\/vote)?$/;
/** Whoever has `SLIPWAY_ADMIN_KEY`, or else the key in the home. */
const OPERATOR: Caller = { developer_uid: 'admin', role: 'admin' };

export function requireKeys(app: App, { apiKey, gateway }: Context): void {
  const digest = (key: string): Buffer => createHash('sha256').update(key).digest();
  const operators = digest(apiKey);
  app.decorateRequest('caller');
  app.addHook('onRequest', async (request) => {
    if (OPEN_ROUTES.includes(request.routeOptions.url ?? '')) return;
    const key = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    const caller = timingSafeEqual(digest(key), operators) ? OPERATOR : await gateway.ownerOf(key);
    if (!caller) {
      const fault = key ? 'The API key is wrong or revoked' : 'The request has no API key';
      const advice =
        "Send one as a Bearer token: the server's SLIPWAY_ADMIN_KEY or else the file api-key in its home, or one from `slipway keys create`.";
      throw new HttpError(401, 'unauthorized', `${fault}. ${advice}`);
    }
    if (caller.role === 'inference' && !MODEL_ROUTES.test(request.routeOptions.url ?? '/v1/')) {
      throw new HttpError(403, 'forbidden', 'This key may only ask models, under /v1 and /models, and hold battles.');
    }
    request.caller = caller;
  });
}

export function requireAdmin({ role }: Caller): void {
  if (role !== 'admin') throw new HttpError(403, 'forbidden', "Only an admin's key may do that.");
}

export function requireOwner({ role, developer_uid }: Caller, submission: Submission): void {
  if (role === 'admin' || developer_uid === submission.developer_uid) return;
  throw new HttpError(403, 'forbidden', `${submission.id} is ${submission.developer_uid}'s. Ask them, or an admin.`);
}

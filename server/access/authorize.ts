import { createHash, timingSafeEqual } from 'node:crypto';
import {
  ACTING_AS,
  hasExpired,
  mayMove,
  OPERATOR,
  signatureOf,
  type Caller,
  type KeyHolder,
} from '../../domain/access/keys.js';
import type { Submission } from '../../domain/submission/stored.js';
import type { App, Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { keyOf } from './session.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every route that needs a key. */
    caller: KeyHolder;
  }
  interface FastifyContextConfig {
    /** It needs no key. */
    isOpen?: boolean;
  }
}

const MODEL_ROUTES = /^\/(v1|models)\/|^\/api\/(battles(\/:id\/vote)?|feedback|session.*|changes)$/;

const digest = (key: string): Buffer => createHash('sha256').update(key).digest();

export async function callerOf({ apiKey, gateway }: Context, key = ''): Promise<KeyHolder> {
  const caller = timingSafeEqual(digest(key), digest(apiKey)) ? OPERATOR : await gateway.ownerOf(key);
  if (caller && hasExpired(caller))
    throw new HttpError(401, 'unauthorized', `The API key expired at ${caller.expires_at}. Ask an admin to extend it.`);
  if (caller) return caller;
  const fault = key ? 'The API key is wrong or revoked' : 'The request has no API key';
  const advice =
    "Send one as a Bearer token: the server's SLIPWAY_ADMIN_KEY or else the file api-key in its home, or one from `slipway keys create`.";
  throw new HttpError(401, 'unauthorized', `${fault}. ${advice}`);
}

export function requireKeys(app: App, context: Context): void {
  app.decorateRequest('caller');
  app.addHook('onRequest', async (request) => {
    const { url = '/v1/', config } = request.routeOptions;
    if (config.isOpen || url === '/healthz' || url === '/openapi.json') return;
    request.caller = await callerOf(context, keyOf(context, request));
    const named = request.headers[ACTING_AS];
    if (named !== undefined && named !== signatureOf(request.caller)) {
      const message = `Nothing was done: this browser is now signed in as ${request.caller.developer_uid}.`;
      throw new HttpError(409, 'other_user', message);
    }
    if (request.caller.role === 'inference' && !MODEL_ROUTES.test(url)) {
      throw new HttpError(
        403,
        'forbidden',
        'This key may only ask models, under /v1 and /models, send feedback and hold battles.',
      );
    }
  });
}

export function requireAdmin({ role }: Caller): void {
  if (role !== 'admin') throw new HttpError(403, 'forbidden', "Only an admin's key may do that.");
}

export function requireMover(caller: KeyHolder, alias: string): void {
  if (mayMove(caller, alias)) return;
  const remedy = `slipway keys update ${caller.key_id} --may-move ${alias}`;
  throw new HttpError(403, 'forbidden', `This key may not move ${alias}. An admin can allow that with \`${remedy}\`.`);
}

export function requireOwner({ role, developer_uid }: Caller, submission: Submission): void {
  if (role === 'admin' || developer_uid === submission.developer_uid) return;
  throw new HttpError(403, 'forbidden', `${submission.id} is ${submission.developer_uid}'s. Ask them, or an admin.`);
}

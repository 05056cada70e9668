import { z } from 'zod';
import { apiKey, keyChange, keyRequest, newApiKey, type ApiKey } from '../../domain/access/keys.js';
import { requireAdmin } from './authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

export function keyRoutes(app: App, { records: { keys }, gateway }: Context): void {
  app.post(
    '/api/keys',
    { schema: { summary: 'Make an API key', body: keyRequest, response: { 201: newApiKey, ...ERRORS } } },
    async ({ caller, body }, reply) => {
      requireAdmin(caller);
      return reply.status(201).send(await keys.create(body));
    },
  );

  const listed = z.object({ keys: z.array(apiKey) });
  app.get(
    '/api/keys',
    { schema: { summary: 'List API keys', response: { 200: listed, ...ERRORS } } },
    async ({ caller }) => {
      requireAdmin(caller);
      return { keys: await keys.list() };
    },
  );

  const params = z.object({ id: z.string() });
  const response = { 200: apiKey, ...ERRORS };
  async function changed(id: string, key: ApiKey | undefined): Promise<ApiKey> {
    await gateway.catchUp();
    if (key) return key;
    throw new HttpError(
      404,
      'not_found',
      `There is no key ${JSON.stringify(id)}. \`slipway keys list\` shows their ids.`,
    );
  }

  app.patch(
    '/api/keys/:id',
    { schema: { summary: "Change an API key's limits", params, body: keyChange, response } },
    async ({ caller, params: { id }, body }) => {
      requireAdmin(caller);
      return changed(id, await keys.limit(id, body));
    },
  );

  app.post(
    '/api/keys/:id/revoke',
    { schema: { summary: 'Revoke an API key', params, response } },
    async ({ caller, params: { id } }) => {
      requireAdmin(caller);
      return changed(id, await keys.revoke(id));
    },
  );
}

import { z } from 'zod';
import { keyHolder } from '../../domain/access/keys.js';
import { callerOf } from './authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { keyInTicket, keyOf, LIFETIMES, setSession, ticketFor } from './session.js';

const response = { 200: keyHolder, ...ERRORS };

export function sessionRoutes(app: App, context: Context): void {
  app.get('/api/session', { schema: { summary: 'Whose key or session this is', response } }, ({ caller }) => caller);

  app.post(
    '/api/session',
    { schema: { summary: "Keep this request's key as a cookie", response } },
    (request, reply) => {
      setSession(context, reply, keyOf(context, request));
      return request.caller;
    },
  );

  app.post('/api/session/end', { config: { isOpen: true }, schema: { hide: true } }, (_request, reply) => {
    setSession(context, reply);
    return {};
  });

  const link = z.object({
    path: z.string().describe("To open after the server's address, once and within two minutes"),
  });
  app.post(
    '/api/session/links',
    { schema: { summary: 'A link that signs a browser in with this key', response: { 200: link, ...ERRORS } } },
    // After the #, which reaches no log and no Referer.
    (request) => ({ path: `/#link=${ticketFor(context, 'link', keyOf(context, request)!)}` }),
  );

  const body = z.strictObject({ link: z.string().max(2000) });
  app.post(
    '/api/session/redeem',
    { config: { isOpen: true }, schema: { hide: true, body } },
    async ({ body: { link } }, reply) => {
      const key = keyInTicket(context, 'link', link);
      // By its bytes, since base64 can spell the same ones in several ways.
      if (!key || !(await context.records.keys.spendLink(Buffer.from(link, 'base64url'), LIFETIMES.link))) {
        throw new HttpError(401, 'unauthorized', 'That link has been used, or is too old. Run `slipway open` again.');
      }
      const caller = await callerOf(context, key);
      setSession(context, reply, key);
      return caller;
    },
  );
}

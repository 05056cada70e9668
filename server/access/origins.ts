import { isIP } from 'node:net';
import type { App, Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';

/** Keeps other sites' pages from using a browser's session, also by pointing a name of their own at this address. */
export function refuseOtherOrigins(app: App, { settings: { server } }: Context): void {
  const own = server.public_url === undefined ? undefined : new URL(server.public_url);
  const names = new Set(
    ['localhost', own?.hostname, server.host, ...server.allowed_hosts].map((name) => name?.toLowerCase()),
  );

  app.addHook('onRequest', ({ headers: { host = '', origin }, routeOptions }, _reply, done) => {
    const name = host
      .toLowerCase()
      .replace(/:\d*$/, '')
      .replace(/^\[|\]$/g, '');
    // An address cannot be made to lead elsewhere, as a name can.
    if (!names.has(name) && !isIP(name) && routeOptions.url !== '/healthz') {
      const message = `This server does not answer as ${JSON.stringify(name)}. If it should, add that to server.allowed_hosts.`;
      return done(new HttpError(403, 'forbidden', message));
    }
    const isOwn = origin === undefined || origin === own?.origin || origin.replace(/^https?:\/\//, '') === host;
    done(isOwn ? undefined : new HttpError(403, 'forbidden', 'Pages from other origins may not call this server.'));
  });
}

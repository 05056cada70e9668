import type { IncomingMessage } from 'node:http';
import { fileURLToPath } from 'node:url';
import helmet from '@fastify/helmet';
import files from '@fastify/static';
import type { App } from './context.js';

/** The built console, also when a test loads this file from the source. */
const ROOT = fileURLToPath(new URL(import.meta.url.endsWith('.ts') ? '../../dist/web' : '../../web', import.meta.url));
/** These answer any client. A browser gets the console at every address but those of `NOT_PAGES`. */
const PAGES = ['/', '/submit', '/submissions/:id', '/leaderboard', '/compare', '/arena', '/capacity'];
const NOT_PAGES = /^\/(api|v1|models|healthz|metrics|openapi\.json|main\.js|main\.css|icon\.svg)([/?]|$)/;
const SELF = ["'self'"];
const NONE = ["'none'"];

const directives = {
  defaultSrc: NONE,
  scriptSrc: SELF,
  styleSrc: SELF,
  imgSrc: SELF,
  connectSrc: SELF,
  baseUri: NONE,
  formAction: NONE,
  frameAncestors: NONE,
  // No string can become markup, whatever a later change to the console tries.
  requireTrustedTypesFor: ["'script'"],
};

export function routedUrlOf({ method, url = '/', headers }: IncomingMessage): string {
  return method === 'GET' && headers.accept?.includes('text/html') && !NOT_PAGES.test(url) ? '/' : url;
}

export function consoleRoutes(app: App): void {
  app.register(async (scope: App) => {
    // TLS is the business of the proxy in front.
    await scope.register(helmet, {
      contentSecurityPolicy: { useDefaults: false, directives },
      strictTransportSecurity: false,
      referrerPolicy: { policy: 'same-origin' },
    });
    await scope.register(files, { root: ROOT, serve: false, preCompressed: true });
    const options = { config: { isOpen: true }, schema: { hide: true } };
    for (const page of PAGES) scope.get(page, options, (_request, reply) => reply.sendFile('index.html'));
    for (const file of ['main.js', 'main.css', 'icon.svg'])
      scope.get(`/${file}`, options, (_request, reply) => reply.sendFile(file));
  });
}

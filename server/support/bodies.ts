// Bodies are parsed and validated on the thread that serves everyone, so what one caller's may cost is bounded here.
import type { FastifyBodyParser } from 'fastify';
import { InvalidInput } from '../../domain/support/errors.js';
import { extentOf, MIB, nestsTooDeep, TOO_DEEP } from '../../domain/parsing/limits.js';
import type { App } from './context.js';
import { HttpError } from './errors.js';
import { Pacer } from './pacer.js';

/** More than 1 MiB of the shortest messages has. */
const MAX_ENTRIES = 150_000;
const MAX_KEYS = 2000;
/** A body within both of these costs too little to be worth a wait, whatever is wrong with it. */
const SMALL = { characters: 16_384, entries: 256 };
/** A request to a model has room for the longest context, even in JSON's escapes. */
const BYTES_A_TOKEN = 32;
const MAX_WAITING = 128 * MIB;

/** Fastify's types also allow one that returns a promise. */
type Parser = (...args: Parameters<FastifyBodyParser<string>>) => void;

export function readJsonBodies(app: App, max_context: number): void {
  app.addHook('onRoute', (route) => {
    if (/^\/(v1|models)\//.test(route.url)) route.bodyLimit = Math.ceil((max_context * BYTES_A_TOKEN) / MIB) * MIB;
  });
  const parse = app.getDefaultJsonParser('error', 'error') as Parser;
  const pacer = new Pacer(MAX_WAITING);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) => {
    // A signal needs no body, and many clients send the JSON content type regardless.
    if (body === '') return done(null, undefined);
    // Fastify validates within `done`, so that is paced too.
    const read = (): void => {
      const message = excessOf(body);
      if (message) done(new InvalidInput('The request', [{ key: '', message }]));
      else parse(request, body, done);
    };
    if (body.length <= SMALL.characters && extentOf(body).entries <= SMALL.entries) return read();
    // All who come without a key share one line.
    const name = request.routeOptions.config.isOpen ? '' : request.caller.developer_uid;
    if (pacer.add(name, body.length, read)) return;
    done(new HttpError(429, 'queue_full', 'This key has 128 MiB of large bodies waiting. Send fewer at once.'));
  });
}

function excessOf(body: string): string | undefined {
  if (nestsTooDeep(body)) return TOO_DEEP;
  const { entries, keys } = extentOf(body);
  if (keys > MAX_KEYS) return `one of its mappings has over ${MAX_KEYS} keys.`;
  return entries > MAX_ENTRIES ? `its lists and mappings have over ${MAX_ENTRIES} entries in all.` : undefined;
}

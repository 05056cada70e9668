import { createHash } from 'node:crypto';
import { parse, serialize } from 'cookie';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { openToken, seal } from '../../adapters/settings/seal.js';
import type { Context } from '../support/context.js';

export const LIFETIMES = { session: 7 * 86_400, link: 120 };
type Purpose = keyof typeof LIFETIMES;

/**
 * An API key, encrypted with its purpose and its expiry. A browser sends a cookie to every port of a host, so the key
 * must not be readable from it. Revoking the key ends its sessions.
 */
export function ticketFor(context: Context, purpose: Purpose, key: string): string {
  return seal(JSON.stringify([purpose, Date.now() + LIFETIMES[purpose] * 1000, key]), secretOf(context));
}

export function keyInTicket(context: Context, purpose: Purpose, sealed: string): string | undefined {
  try {
    const [own, expires, key] = JSON.parse(openToken({ sealed }, secretOf(context))!) as [Purpose, number, string];
    return own === purpose && expires > Date.now() ? key : undefined;
  } catch {
    return undefined;
  }
}

/** The Bearer token, or else the session's key. */
export function keyOf(context: Context, request: FastifyRequest): string | undefined {
  const { authorization = '', cookie, 'sec-fetch-site': site } = request.headers;
  const bearer = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
  // To SameSite, a page on another port is the same site.
  if (bearer !== undefined || cookie === undefined || site === 'same-site' || site === 'cross-site') return bearer;
  const ticket = parse(cookie)[cookieName(request)];
  return ticket && keyInTicket(context, 'session', ticket);
}

/** With no key, it ends the session. */
export function setSession(context: Context, reply: FastifyReply, key?: string): void {
  const { request } = reply;
  const secure = request.headers.origin?.startsWith('https:') ?? false;
  const options = {
    httpOnly: true,
    sameSite: 'strict',
    path: '/',
    secure,
    maxAge: key ? LIFETIMES.session : 0,
  } as const;
  reply.header('set-cookie', serialize(cookieName(request), key ? ticketFor(context, 'session', key) : '', options));
}

/** Two homes on one machine each have their own. */
function cookieName({ port }: FastifyRequest): string {
  return port ? `slipway_${port}` : 'slipway';
}

function secretOf({ apiKey }: Context): NodeJS.ProcessEnv {
  return { SLIPWAY_SECRET_KEY: createHash('sha256').update(`session ${apiKey}`).digest('hex') };
}

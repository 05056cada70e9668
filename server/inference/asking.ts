import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Asking } from '../../inference/gateway/router.js';
import { whenClientLeaves } from '../support/route-options.js';

export function askingOf(
  { caller }: FastifyRequest,
  reply: FastifyReply,
  about: Omit<Asking, 'caller' | 'left'>,
): Asking {
  return { ...about, caller, left: whenClientLeaves(reply), hasBegun: () => reply.raw.headersSent };
}

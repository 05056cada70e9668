import type { FastifyReply } from 'fastify';
import { z } from 'zod';

export const idParams = z.object({ id: z.string().describe("The submission's id") });

/** Aborts when the response is over, which before it is sent means that the client has left. */
export function whenClientLeaves(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once('close', () => controller.abort());
  return controller.signal;
}

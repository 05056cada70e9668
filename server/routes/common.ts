import type { FastifyReply } from 'fastify';
import { z } from 'zod';

export const idParams = z.object({ id: z.string().describe("The submission's id") });

export function whenClientLeaves(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once('close', () => reply.raw.writableFinished || controller.abort());
  if (reply.raw.destroyed) controller.abort();
  return controller.signal;
}

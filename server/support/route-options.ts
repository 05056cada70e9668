import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { choice, longList } from '../../domain/parsing/fields.js';
import { STATUSES } from '../../domain/submission/status.js';

export const idParams = z.object({ id: z.string().describe("The submission's id") });

/** A query parameter that may be given once or several times. */
function repeatable<Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodType<z.output<Item>[]>> {
  return z.preprocess((value) => [value].flat(), longList(z.array(item).max(64))).optional();
}

export const statusAndLabels = {
  status: repeatable(choice(STATUSES)),
  label: repeatable(z.string().regex(/^[^=]+=/, 'must be key=value')).describe('key=value; all must match'),
};

export function labelsOf(pairs: string[] = []): [key: string, value: string][] {
  return pairs.map((pair) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)]);
}

export function whenClientLeaves(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once('close', () => reply.raw.writableFinished || controller.abort());
  if (reply.raw.destroyed) controller.abort();
  return controller.signal;
}

import type { FastifyReply, FastifyRequest } from 'fastify';
import { errorAnswer } from '../support/errors.js';

export type Send = (data: object | string, event?: string) => void;

/** Answers in server-sent events. The headers wait for the first, so that an early failure gets its own status. */
export async function streamEvents(
  request: FastifyRequest,
  reply: FastifyReply,
  work: (send: Send) => Promise<void>,
): Promise<void> {
  const { raw } = reply;
  let isOver = false;
  const send: Send = (data, event) => {
    // One of several replies may go on for a moment after another has failed.
    if (isOver) return;
    if (!raw.headersSent) {
      reply.hijack();
      // The last keeps nginx from holding the pieces back.
      raw.writeHead(200, {
        'content-type': 'text/event-stream',
        'cache-control': 'no-cache',
        'x-accel-buffering': 'no',
      });
    }
    const name = event === undefined ? '' : `event: ${event}\n`;
    raw.write(`${name}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`);
  };
  try {
    await work(send);
  } catch (error) {
    if (!raw.headersSent) throw error;
    const { status, body } = errorAnswer(error, request);
    send({ ...body, status });
  } finally {
    isOver = true;
  }
  raw.end();
}

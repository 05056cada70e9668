import { z } from 'zod';
import { chatReply, chatRequest, type ChatReply } from '../../domain/inference/chat.js';
import { predictReply, predictRequest } from '../../domain/inference/predict.js';
import { chatWork } from '../../inference/gateway/native.js';
import { predict } from '../../inference/predict.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { whenClientLeaves } from '../support/route-options.js';
import { streamEvents } from './stream.js';

const params = z.object({ id: z.string().describe("A submission's id, or an alias") });

export function modelRoutes(app: App, context: Context): void {
  const { gateway } = context;

  app.post(
    '/models/:id/chat',
    {
      schema: {
        summary: "A deployed model's reply",
        params,
        body: chatRequest,
        response: { 200: chatReply, ...ERRORS },
      },
    },
    (request, reply) => {
      const { id } = request.params;
      const left = whenClientLeaves(reply);
      const { stream, preview, generation_params } = request.body;
      if (preview) requireAdmin(request.caller);
      const ask = (onText?: (text: string) => void): Promise<ChatReply> =>
        gateway[preview ? 'preview' : 'ask'](id, left, chatWork(context, request.body, onText), generation_params);
      if (!stream) return ask();
      return streamEvents(request, reply, async (send) => {
        send({ reply: await ask((text) => send({ text })) });
      });
    },
  );

  app.post(
    '/models/:id/predict',
    {
      schema: {
        summary: "A deployed reward model's or classifier's scores",
        params,
        body: predictRequest,
        response: { 200: predictReply, ...ERRORS },
      },
    },
    ({ params: { id }, body }, reply) =>
      gateway.ask(id, whenClientLeaves(reply), async (served, signal, model_name) => ({
        predictions: await predict(context, served, body.inputs, { signal }),
        model_name,
      })),
  );

  const ready = z.object({ ok: z.literal(true) });
  app.get(
    '/models/:id/health',
    { schema: { summary: "Whether a model's engine is ready now", params, response: { 200: ready, ...ERRORS } } },
    async ({ params: { id } }) => {
      await gateway.check(id);
      return { ok: true as const };
    },
  );
}

import { z } from 'zod';
import { chatReply, chatRequest, type ChatReply } from '../../domain/inference/chat.js';
import { predictReply, predictRequest } from '../../domain/inference/predict.js';
import { chatWork, nativeAskerOf } from '../../inference/gateway/native.js';
import { refuseUnlessAllowed } from '../../inference/gateway/router.js';
import { predict } from '../../inference/predict.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { askingOf } from './asking.js';
import { streamEvents } from './stream.js';

const params = z.object({ id: z.string().describe("A submission's id, or an alias") });

export function modelRoutes(app: App, context: Context): void {
  const { gateway, router } = context;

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
      const { stream, preview, generation_params: batch } = request.body;
      if (preview) requireAdmin(request.caller);
      const asking = askingOf(request, reply, {
        name: request.params.id,
        preview,
        batch,
        ...nativeAskerOf(request.body),
      });
      const ask = (onText?: (text: string) => void): Promise<ChatReply> =>
        router.ask(asking, chatWork(context, request.body, onText));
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
    (request, reply) =>
      router.ask(askingOf(request, reply, { name: request.params.id }), async (served, signal, { model, spend }) => {
        const predictions = await predict(context, served, request.body.inputs, { signal });
        spend({ input_tokens: predictions.reduce((sum, { input_tokens }) => sum + input_tokens, 0) });
        return { predictions, model_name: model };
      }),
  );

  const ready = z.object({ ok: z.literal(true), asleep: z.literal(true).optional().describe('This does not wake it') });
  app.get(
    '/models/:id/health',
    { schema: { summary: 'Whether a model takes requests now', params, response: { 200: ready, ...ERRORS } } },
    async ({ params: { id }, caller }) => {
      refuseUnlessAllowed(caller, id);
      const { asleep } = await gateway.check(id);
      return { ok: true as const, ...(asleep && { asleep }) };
    },
  );
}

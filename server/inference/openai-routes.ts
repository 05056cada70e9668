import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { chatCompletionRequest } from '../../domain/inference/openai/chat.js';
import { completionRequest } from '../../domain/inference/openai/completions.js';
import { embeddingRequest, rerankRequest } from '../../domain/inference/openai/embeddings.js';
import { openAiError, type Sampling } from '../../domain/inference/openai/fields.js';
import { openAiModel } from '../../domain/inference/openai/models.js';
import type { Work } from '../../inference/gateway/router.js';
import type { Asker } from '../../inference/gateway/affinity.js';
import { askerOf } from '../../inference/openai/chat-request.js';
import { chatCompletionWork } from '../../inference/openai/chat.js';
import { completionWork } from '../../inference/openai/completions.js';
import { embeddingWork, rerankWork } from '../../inference/openai/embeddings.js';
import { modelsOf } from '../../inference/openai/models.js';
import type { App, Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { askingOf } from './asking.js';
import { streamEvents, type Send } from './stream.js';

const ERRORS = { '4xx': openAiError, '5xx': openAiError };
export const response = { 200: z.unknown().describe("As OpenAI's, whole or as server-sent events"), ...ERRORS };

export function openAiRoutes(app: App, context: Context): void {
  const { gateway, router } = context;

  function answer(
    request: FastifyRequest & { body: Sampling },
    reply: FastifyReply,
    workFor: (send?: Send) => Work<object>,
    { prompts = 1, ...asker }: Asker & { prompts?: number },
  ): Promise<unknown> {
    const { model, stream, n, best_of } = request.body;
    const asking = askingOf(request, reply, { name: model, batch: { n: (n ?? 1) * prompts, best_of }, ...asker });
    if (!stream) return router.ask(asking, workFor());
    return streamEvents(request, reply, async (send) => {
      await router.ask(asking, workFor(send));
      send('[DONE]');
    });
  }

  app.post(
    '/v1/chat/completions',
    { schema: { summary: "A reply, through the model's formatter", body: chatCompletionRequest, response } },
    (request, reply) =>
      answer(request, reply, (send) => chatCompletionWork(context, request.body, send), askerOf(request.body)),
  );

  app.post(
    '/v1/completions',
    { schema: { summary: 'The continuation of a text, with no formatter', body: completionRequest, response } },
    (request, reply) =>
      answer(request, reply, (send) => completionWork(context, request.body, send), {
        user: request.body.user,
        prompts: request.body.prompt.length,
      }),
  );

  const whole = { ...response, 200: z.unknown() };
  app.post(
    '/v1/embeddings',
    { schema: { summary: "An embedding model's vectors", body: embeddingRequest, response: whole } },
    (request, reply) => {
      const { model: name, input } = request.body;
      return router.ask(
        askingOf(request, reply, { name, batch: { n: input.length } }),
        embeddingWork(context, request.body),
      );
    },
  );

  app.post(
    '/v1/rerank',
    { schema: { summary: 'Documents in order of relevance to a query', body: rerankRequest, response: whole } },
    (request, reply) => {
      const { model: name, user, documents } = request.body;
      const asking = askingOf(request, reply, { name, user, batch: { n: documents.length } });
      return router.ask(asking, rerankWork(context, request.body));
    },
  );

  const list = z.object({ object: z.literal('list'), data: z.array(openAiModel) });
  app.get(
    '/v1/models',
    { schema: { summary: 'The aliases and the deployed models', response: { 200: list, ...ERRORS } } },
    async ({ caller }) => ({ object: 'list' as const, data: await modelsOf(gateway, caller) }),
  );

  app.get(
    '/v1/models/:id',
    {
      schema: {
        summary: 'One of those',
        params: z.object({ id: z.string() }),
        response: { 200: openAiModel, ...ERRORS },
      },
    },
    async ({ params: { id }, caller }) => {
      const model = (await modelsOf(gateway, caller)).find((each) => each.id === id);
      if (model) return model;
      throw new HttpError(404, 'not_found', `No deployed model or alias is called ${JSON.stringify(id)}.`);
    },
  );
}

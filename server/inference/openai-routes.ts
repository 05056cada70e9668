import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { chatCompletionRequest } from '../../domain/inference/openai/chat.js';
import { completionRequest } from '../../domain/inference/openai/completions.js';
import { embeddingRequest, rerankRequest } from '../../domain/inference/openai/embeddings.js';
import { openAiError, type Sampling } from '../../domain/inference/openai/fields.js';
import { openAiModel } from '../../domain/inference/openai/models.js';
import type { Work } from '../../inference/gateway/gateway.js';
import { chatCompletionWork } from '../../inference/openai/chat.js';
import { completionWork } from '../../inference/openai/completions.js';
import { embeddingWork, rerankWork } from '../../inference/openai/embeddings.js';
import { modelsOf } from '../../inference/openai/models.js';
import type { App, Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { whenClientLeaves } from '../support/route-options.js';
import { streamEvents, type Send } from './stream.js';

const ERRORS = { '4xx': openAiError, '5xx': openAiError };
export const response = { 200: z.unknown().describe("As OpenAI's, whole or as server-sent events"), ...ERRORS };

export function openAiRoutes(app: App, context: Context): void {
  const { gateway } = context;

  function answer(
    request: FastifyRequest & { body: Sampling },
    reply: FastifyReply,
    workFor: (send?: Send) => Work<object>,
    prompts = 1,
  ): Promise<unknown> {
    const { model, stream, n, best_of } = request.body;
    const left = whenClientLeaves(reply);
    const batch = { n: (n ?? 1) * prompts, best_of };
    if (!stream) return gateway.ask(model, left, workFor(), batch);
    return streamEvents(request, reply, async (send) => {
      await gateway.ask(model, left, workFor(send), batch);
      send('[DONE]');
    });
  }

  app.post(
    '/v1/chat/completions',
    { schema: { summary: "A reply, through the model's formatter", body: chatCompletionRequest, response } },
    (request, reply) => answer(request, reply, (send) => chatCompletionWork(context, request.body, send)),
  );

  app.post(
    '/v1/completions',
    { schema: { summary: 'The continuation of a text, with no formatter', body: completionRequest, response } },
    (request, reply) =>
      answer(request, reply, (send) => completionWork(context, request.body, send), request.body.prompt.length),
  );

  const whole = { ...response, 200: z.unknown() };
  app.post(
    '/v1/embeddings',
    { schema: { summary: "An embedding model's vectors", body: embeddingRequest, response: whole } },
    ({ body }, reply) =>
      gateway.ask(body.model, whenClientLeaves(reply), embeddingWork(context, body), { n: body.input.length }),
  );

  app.post(
    '/v1/rerank',
    { schema: { summary: 'Documents in order of relevance to a query', body: rerankRequest, response: whole } },
    ({ body }, reply) =>
      gateway.ask(body.model, whenClientLeaves(reply), rerankWork(context, body), { n: body.documents.length }),
  );

  const list = z.object({ object: z.literal('list'), data: z.array(openAiModel) });
  app.get(
    '/v1/models',
    { schema: { summary: 'The aliases and the deployed models', response: { 200: list, ...ERRORS } } },
    async () => {
      await gateway.catchUp();
      return { object: 'list' as const, data: modelsOf(gateway.directory) };
    },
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
    async ({ params: { id } }) => {
      await gateway.catchUp();
      const model = modelsOf(gateway.directory).find((each) => each.id === id);
      if (model) return model;
      throw new HttpError(404, 'not_found', `No deployed model or alias is called ${JSON.stringify(id)}.`);
    },
  );
}

import { responseRequest } from '../../domain/inference/openai/responses.js';
import { exchangeOf } from '../../inference/openai/responses/exchange.js';
import { sendsReferences } from '../../inference/openai/responses/references.js';
import type { App, Context } from '../support/context.js';
import { errorAnswer } from '../support/errors.js';
import { whenClientLeaves } from '../support/route-options.js';
import { response } from './openai-routes.js';
import { streamEvents } from './stream.js';

export function responsesRoutes(app: App, context: Context): void {
  const { gateway } = context;

  app.post(
    '/v1/responses',
    { schema: { summary: "A reply in OpenAI's Responses API. Nothing is stored", body: responseRequest, response } },
    (request, reply) => {
      const { body } = request;
      const refers = sendsReferences(request.headers['user-agent'], body.store);
      const left = whenClientLeaves(reply);
      if (!body.stream) return gateway.ask(body.model, left, exchangeOf(context, body, { refers }).work, body);
      return streamEvents(request, reply, async (emit) => {
        const { work, fail } = exchangeOf(context, body, { refers, emit });
        await gateway.ask(body.model, left, work, body).catch((error: unknown) => {
          if (!fail(() => errorAnswer(error, request).body.error)) throw error;
        });
      });
    },
  );
}

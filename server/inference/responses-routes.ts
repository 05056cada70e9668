import { responseRequest } from '../../domain/inference/openai/responses.js';
import { askerOf } from '../../inference/openai/chat-request.js';
import { exchangeOf, type Exchange } from '../../inference/openai/responses/exchange.js';
import { sendsReferences } from '../../inference/openai/responses/references.js';
import type { App, Context } from '../support/context.js';
import { errorAnswer } from '../support/errors.js';
import { askingOf } from './asking.js';
import { response } from './openai-routes.js';
import { streamEvents } from './stream.js';

export function responsesRoutes(app: App, context: Context): void {
  const { router } = context;

  app.post(
    '/v1/responses',
    { schema: { summary: "A reply in OpenAI's Responses API. Nothing is stored", body: responseRequest, response } },
    (request, reply) => {
      const { body } = request;
      const refers = sendsReferences(request.headers['user-agent'], body.store);
      const ask = ({ work, chat }: Exchange): Promise<object> => {
        const asker = { ...askerOf(chat), user: body.user ?? body.safety_identifier };
        return router.ask(askingOf(request, reply, { name: body.model, batch: body, ...asker }), work);
      };
      if (!body.stream) return ask(exchangeOf(context, body, { refers }));
      return streamEvents(request, reply, async (emit) => {
        const exchange = exchangeOf(context, body, { refers, emit });
        await ask(exchange).catch((error: unknown) => {
          if (!exchange.fail(() => errorAnswer(error, request).body.error)) throw error;
        });
      });
    },
  );
}

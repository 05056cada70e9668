import { z } from 'zod';
import { EngineError } from '../../adapters/engine/engine.js';
import { chatReply, conversation } from '../../domain/chat.js';
import { saved } from '../../domain/stored-submission.js';
import { chat, type ServedModel } from '../../inference/chat.js';
import { findSubmission, type App, type Context } from '../context.js';
import { ERRORS, HttpError } from '../errors.js';
import { idParams, whenClientLeaves } from './common.js';

const HEALTH_TIMEOUT_MS = 5000;
const REPAIR_REQUEST_GAP_MS = 2000;

export function modelRoutes(app: App, context: Context): void {
  const { runtime, engine, temporal } = context;
  const askedToRepair = new Set<string>();

  /** Asks for a repair at once, and not at the reconciler's next pass, but does not flood the workflow's history. */
  function unavailable(id: string, why: string): HttpError {
    if (!askedToRepair.has(id)) {
      askedToRepair.add(id);
      setTimeout(() => askedToRepair.delete(id), REPAIR_REQUEST_GAP_MS).unref();
      temporal.signal(id, 'repair').catch((error: unknown) => app.log.warn(error));
    }
    return new HttpError(503, 'model_unavailable', `${id} cannot answer now: ${why}. A repair has been asked for.`);
  }

  app.post(
    '/models/:id/chat',
    {
      schema: {
        summary: "A deployed model's reply",
        params: idParams,
        body: conversation,
        response: { 200: chatReply, ...ERRORS },
      },
    },
    async ({ params: { id }, body }, reply) => {
      const signal = whenClientLeaves(reply);
      try {
        const { model_input, text } = await chat(context, await deployedModel(context, id), body, { signal });
        return { model_input, model_output: text, model_name: id };
      } catch (error) {
        if (signal.aborted) throw new HttpError(499, 'client_left', 'The client left');
        if (!(error instanceof EngineError)) throw error;
        throw error.unavailable
          ? unavailable(id, error.message)
          : new HttpError(502, 'engine_error', `${id}: ${error.message}`);
      }
    },
  );

  const ready = z.object({ ok: z.literal(true) });
  app.get(
    '/models/:id/health',
    {
      schema: {
        summary: "Whether a model's engine is ready now",
        params: idParams,
        response: { 200: ready, ...ERRORS },
      },
    },
    async ({ params: { id } }) => {
      const endpoint = await runtime.endpoint((await deployedModel(context, id)).service);
      const loaded =
        endpoint && (await engine.isLoaded(endpoint, AbortSignal.timeout(HEALTH_TIMEOUT_MS)).catch(() => false));
      if (loaded) return { ok: true as const };
      throw unavailable(id, endpoint ? 'the engine is not ready' : 'the engine is not running');
    },
  );
}

async function deployedModel(context: Context, id: string): Promise<ServedModel> {
  const submission = await findSubmission(context, id);
  const { status, service_name: name } = submission;
  const [service] = status === 'deployed' ? await context.records.holds.find({ kind: 'service', name }) : [];
  if (service) return { ...saved(submission, 'inspected'), service };

  const advice = { pending: 'Wait until it is deployed.', inactive: 'Redeploy it first.' }[status as string];
  const state = status === 'deployed' ? 'being taken down' : status;
  throw new HttpError(409, 'not_deployed', `${id} is ${state}. ${advice ?? 'Only a deployed model answers.'}`);
}

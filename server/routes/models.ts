import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { EngineError } from '../../adapters/engine/engine.js';
import { chatReply, conversation } from '../../domain/chat.js';
import { Refusal } from '../../domain/errors.js';
import { predictReply, predictRequest } from '../../domain/predict.js';
import { saved, type Submission } from '../../domain/stored-submission.js';
import { chat } from '../../inference/chat.js';
import { predict } from '../../inference/predict.js';
import type { ServedModel } from '../../inference/served.js';
import { findSubmission, type App, type Context } from '../context.js';
import { ERRORS, HttpError } from '../errors.js';
import { idParams, whenClientLeaves } from './common.js';

const HEALTH_TIMEOUT_MS = 5000;
const REPAIR_REQUEST_GAP_MS = 2000;

export function modelRoutes(app: App, context: Context): void {
  const { runtime, engines, temporal } = context;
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

  async function ask<Answer>(
    id: string,
    reply: FastifyReply,
    work: (model: ServedModel, signal: AbortSignal) => Promise<Answer>,
  ): Promise<Answer> {
    const signal = whenClientLeaves(reply);
    try {
      const submission = await findSubmission(context, id);
      const model = await deployedModel(context, submission);
      await noteUse(context, submission);
      return await work(model, signal);
    } catch (error) {
      if (signal.aborted) throw new HttpError(499, 'client_left', 'The client left');
      if (error instanceof Refusal) throw new Refusal(`${id}: ${error.message}`);
      if (!(error instanceof EngineError)) throw error;
      throw error.unavailable
        ? unavailable(id, error.message)
        : new HttpError(502, 'engine_error', `${id}: ${error.message}`);
    }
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
    ({ params: { id }, body }, reply) =>
      ask(id, reply, async (model, signal) => {
        const { model_input, text } = await chat(context, model, body, { signal });
        return { model_input, model_output: text, model_name: id };
      }),
  );

  app.post(
    '/models/:id/predict',
    {
      schema: {
        summary: "A deployed reward model's or classifier's scores",
        params: idParams,
        body: predictRequest,
        response: { 200: predictReply, ...ERRORS },
      },
    },
    ({ params: { id }, body }, reply) =>
      ask(id, reply, async (model, signal) => ({
        predictions: await predict(context, model, body.inputs, { signal }),
        model_name: id,
      })),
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
      const { engine, service } = await deployedModel(context, await findSubmission(context, id));
      const endpoint = await runtime.endpoint(service);
      const loaded =
        endpoint &&
        (await engines[engine].isLoaded(endpoint, AbortSignal.timeout(HEALTH_TIMEOUT_MS)).catch(() => false));
      if (loaded) return { ok: true as const };
      throw unavailable(id, endpoint ? 'the engine is not ready' : 'the engine is not running');
    },
  );
}

/** A busy model costs one write in each hundredth of its `deployed_ttl`. */
async function noteUse({ records }: Context, { id, gate, last_used_at }: Submission): Promise<void> {
  if (gate.deployed_ttl === undefined) return;
  const seconds = last_used_at === null ? Infinity : (Date.now() - Date.parse(last_used_at)) / 1000;
  if (seconds > gate.deployed_ttl / 100) await records.submissions.touch(id);
}

async function deployedModel(context: Context, submission: Submission): Promise<ServedModel> {
  const { id, status, service_name: name } = submission;
  const [service] = status === 'deployed' ? await context.records.holds.find({ kind: 'service', name }) : [];
  if (service) return { ...saved(submission, 'inspected'), service };

  const advice = { pending: 'Wait until it is deployed.', inactive: 'Redeploy it first.' }[status as string];
  const state = status === 'deployed' ? 'being taken down' : status;
  throw new HttpError(409, 'not_deployed', `${id} is ${state}. ${advice ?? 'Only a deployed model answers.'}`);
}

import { randomUUID } from 'node:crypto';
import { log } from '../../adapters/log.js';
import {
  scaleRequest,
  signalReceipt,
  signalRequest,
  type Seen,
  type SignalReceipt,
} from '../../domain/submission/api.js';
import { rootMessageOf } from '../../domain/support/errors.js';
import type { Caller } from '../../domain/access/keys.js';
import { effectOf, SIGNALS, whyOvertaken, type Signal, type SignalPayload } from '../../domain/submission/signals.js';
import { isOpen } from '../../domain/submission/status.js';
import { neverStarted, type Submission } from '../../domain/submission/stored.js';
import { describeUser, pinOwner } from '../../domain/capacity/holders.js';
import { requireOwner } from '../access/authorize.js';
import { findSubmission, present, type App, type Context } from '../support/context.js';
import { ERRORS, HttpError, temporalDidNot } from '../support/errors.js';
import { idParams } from '../support/route-options.js';

const SUMMARIES: Record<Exclude<Signal, 'evaluate'>, string> = {
  cancel: "Stop a pending submission and clean up, or stop a deployed model's profile, scoring and evaluations",
  profile: 'Profile a deployed model again',
  score: 'Score a deployed model for family-friendliness again',
  scale: "Change a deployed model's replicas, within the capacity",
  sleep: "Stop a deployed model's engine until its next request",
  deactivate: "Remove a deployed model's service, and keep its artifact",
  redeploy: 'Deploy and check an inactive model again',
  teardown: 'Remove the service and the artifact, for good',
};

const response = {
  202: signalReceipt.describe('The workflow has the signal, and will act on it in turn'),
  200: signalReceipt.describe('The submission is over, and what was asked is already so'),
  ...ERRORS,
};

export function signalRoutes(app: App, context: Context): void {
  // An evaluation is asked for as a comparison, which sends that signal.
  for (const signal of SIGNALS.filter((each) => each !== 'evaluate')) {
    app.post(
      `/api/submissions/:id/${signal}`,
      {
        schema: {
          summary: SUMMARIES[signal],
          params: idParams,
          body: signal === 'scale' ? scaleRequest : signalRequest,
          response,
        },
      },
      async ({ params, body, caller }, reply) => {
        const receipt = await send(context, params.id, signal, body, caller);
        return reply.status(receipt.outcome === 'requested' ? 202 : 200).send(receipt);
      },
    );
  }
}

/** A developer may override only their own pin, and whoever says what they saw overrides no more than that. */
async function forceFor(
  { records }: Context,
  id: string,
  { role, developer_uid }: Caller,
  seen: Seen | undefined,
): Promise<Pick<SignalPayload, 'force' | 'force_past'>> {
  if (role === 'admin') return { force: true, force_past: seen?.used_by };
  const uses = await records.holds.find({ kind: 'model', name: id });
  const others = uses.filter((use) => pinOwner(use) !== developer_uid).map(describeUser);
  if (others.length === 0) return { force: true, force_past: uses.map(describeUser) };
  throw new HttpError(403, 'forbidden', `${id} is in use by ${others.join(', ')}. Only an admin may force it.`);
}

async function refuseIfChanged({ records }: Context, { id, phase, status }: Submission, seen: Seen): Promise<void> {
  if (seen.phase !== phase) throw new HttpError(409, 'changed', whyOvertaken(status));
  const users = (await records.holds.find({ kind: 'model', name: id })).map(describeUser);
  const unseen = users.filter((user) => seen.used_by && !seen.used_by.includes(user));
  if (unseen.length > 0)
    throw new HttpError(
      409,
      'changed',
      `Nothing was done: since this was asked, it has come into use by ${unseen.join(', ')}.`,
    );
}

/** While the run is open its workflow decides, because other signals may be waiting ahead of this one. */
async function send(
  context: Context,
  id: string,
  signal: Signal,
  { seen, ...options }: Pick<SignalPayload, 'reason' | 'force' | 'replicas'> & { seen?: Seen },
  caller: Caller,
): Promise<SignalReceipt> {
  const { records, temporal } = context;
  const cursor = await records.events.lastCursor();
  const request_id = randomUUID();
  let submission = await findSubmission(context, id);
  requireOwner(caller, submission);
  if (seen) await refuseIfChanged(context, submission, seen);
  const force = options.force && (await forceFor(context, id, caller, seen));
  const receipt = async (outcome: SignalReceipt['outcome'], message: string): Promise<SignalReceipt> => ({
    outcome,
    message,
    request_id,
    cursor,
    submission: await present(context, submission),
  });

  if (isOpen(submission.status)) {
    try {
      if (neverStarted(submission)) await temporal.startSubmission(submission);
      const delivered = await temporal.signal(id, signal, {
        ...options,
        ...force,
        seen_phase: seen?.phase,
        actor: caller.developer_uid,
        request_id,
      });
      if (delivered) {
        const sent = {
          request_id,
          submission_id: id,
          signal,
          actor: caller.developer_uid,
          since: new Date().toISOString(),
        };
        // It takes effect all the same, so the answer must not say otherwise.
        await records.sentSignals
          .note(sent, cursor)
          .catch((error: unknown) => log.warn({ submission_id: id }, rootMessageOf(error)));
        return receipt('requested', `Requested: ${signal}`);
      }
    } catch (error) {
      temporalDidNot('take the signal')(error);
    }
    submission = await findSubmission(context, id);
  }

  const effect = isOpen(submission.status) ? undefined : effectOf(signal, submission);
  if (effect?.outcome === 'unchanged') return receipt('unchanged', effect.message);
  if (effect?.outcome === 'dropped') throw new HttpError(409, 'not_applicable', effect.message);
  throw new HttpError(
    409,
    'workflow_closed',
    `The workflow of ${id} has ended early. The reconciler cleans up after it.`,
  );
}

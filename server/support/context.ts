import type { FastifyBaseLogger, FastifyInstance, RawServerDefault } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Adapters } from '../../adapters/index.js';
import type { Settings } from '../../adapters/settings/load.js';
import type { Standings } from '../../application/arena/standings.js';
import type { Temporal } from '../../client/temporal/index.js';
import type { SubmissionRecord, Waiting } from '../../domain/submission/record.js';
import { NO_ENGINE, recordOf, type Submission } from '../../domain/submission/stored.js';
import { artifactOfConversion, submissionOfHolder } from '../../domain/support/temporal-names.js';
import { describeUser, PIN } from '../../domain/capacity/holders.js';
import type { Gateway } from '../../inference/gateway/gateway.js';
import type { Router } from '../../inference/gateway/router.js';
import { targetsOf } from '../../domain/inference/targets.js';
import { feedbackSummaryOf } from '../../domain/rollout/feedback.js';
import { HttpError } from './errors.js';

export type App = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export interface Context extends Pick<
  Adapters,
  'records' | 'runtime' | 'engines' | 'store' | 'uploadStore' | 'sources' | 'limits' | 'sealToken'
> {
  settings: Settings;
  temporal: Temporal;
  standings: Standings;
  gateway: Gateway;
  router: Router;
  apiKey: string;
  version: string;
}

export async function findSubmission({ records }: Context, id: string): Promise<Submission> {
  const submission = await records.submissions.get(id);
  if (submission) return submission;
  const gone = await records.deletions.get(id);
  if (gone) throw new HttpError(404, 'deleted', `${id} was deleted by ${gone.deleted_by} at ${gone.deleted_at}.`);
  throw new HttpError(404, 'not_found', `There is no submission ${JSON.stringify(id)}.`);
}

export async function present(context: Context, submission: Submission): Promise<SubmissionRecord> {
  return (await presentAll(context, [submission]))[0]!;
}

export async function presentAll(context: Context, stored: Submission[]): Promise<SubmissionRecord[]> {
  const { records, temporal, standings } = context;
  const submissions = stored.map((submission) => withTrueHealth(context, submission));
  const measurements = await records.measurements.of(submissions.map(({ id }) => id));
  const evaluations = await records.evaluations.of(submissions.map(({ id }) => id));
  const feedback = await records.feedback.sums(submissions.map(({ id }) => id));
  const sent = await records.sentSignals.of(submissions.map(({ id }) => id));
  const queued = await records.claims.waiting();
  const obstacles = await records.obstacles.all();
  const uses = await records.holds.find({ kind: 'model' });
  const aliases = await records.aliases.current();
  const { byName } = await standings.recent(['people']);
  const held = [
    ...queued.map((claim) => ({ ...claim, since: claim.requested_at })),
    ...obstacles.map((each) => ({ ...each, place: null })),
  ];
  return submissions.map((submission) =>
    recordOf(submission, {
      measurements: measurements.filter(({ submission_id }) => submission_id === submission.id),
      evaluations: evaluations.filter(({ submission_id }) => submission_id === submission.id),
      rated: byName.get(submission.id),
      waiting: held.flatMap((each) => waitingOf(submission, each)),
      aliases: aliases
        .filter((move) => targetsOf(move).some((each) => each.submission_id === submission.id))
        .map(({ name }) => name),
      feedback: feedback.has(submission.id) ? feedbackSummaryOf(feedback.get(submission.id)!) : null,
      sent_signals: sent
        .filter(({ submission_id }) => submission_id === submission.id)
        .map(({ signal, actor, since }) => ({ signal, actor, since })),
      pinned: uses.some(({ name, holder }) => name === submission.id && holder === PIN),
      used_by: uses.filter(({ name }) => name === submission.id).map(describeUser),
      temporal_url: temporal.pageOf(submission.id),
    }),
  );
}

/** Only a worker writes `health`, and there may be none. So the engine that it last saw start must still be there. */
function withTrueHealth({ runtime, gateway }: Context, submission: Submission): Submission {
  const { id, phase, health, sleep, engine_start } = submission;
  const route = gateway.directory.routes.get(id);
  if (health !== 'healthy' || sleep || !engine_start || !runtime.process) return submission;
  if (route?.phase !== phase || route.isDraining) return submission;
  const isThere = runtime.process(route.served.service)?.incarnation === engine_start.incarnation;
  return isThere ? submission : { ...submission, ...NO_ENGINE };
}

type Wait = Omit<Waiting, 'waits_for'> & { holder: string; waits_for: string | null };

function waitingOf({ id, inspected, stages }: Submission, wait: Wait): Waiting[] {
  const { holder, stage, place, waits_for, since } = wait;
  const converting = stages.some(({ name, outcome }) => name === 'convert' && outcome === null);
  const isOwn =
    stage === 'convert'
      ? converting && artifactOfConversion(holder) === inspected?.artifact
      : submissionOfHolder(holder) === id;
  return isOwn && waits_for !== null ? [{ stage, place, waits_for, since }] : [];
}

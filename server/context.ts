import type { FastifyBaseLogger, FastifyInstance, RawServerDefault } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Adapters } from '../adapters/index.js';
import type { Settings } from '../adapters/settings/load.js';
import type { Temporal } from '../client/temporal.js';
import type { SubmissionRecord } from '../domain/record.js';
import { recordOf, type Submission } from '../domain/stored-submission.js';
import { HttpError } from './errors.js';

export type App = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export interface Context extends Pick<Adapters, 'records' | 'runtime' | 'engine' | 'store'> {
  settings: Settings;
  temporal: Temporal;
  apiKey: string;
  version: string;
}

export async function findSubmission({ records }: Context, id: string): Promise<Submission> {
  const submission = await records.submissions.get(id);
  if (submission) return submission;
  throw new HttpError(404, 'not_found', `There is no submission ${JSON.stringify(id)}.`);
}

export function present({ temporal }: Context, submission: Submission): SubmissionRecord {
  return recordOf(submission, temporal.pageOf(submission.id));
}

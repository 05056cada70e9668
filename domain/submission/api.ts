import { z } from 'zod';
import { submissionEvent } from './events.js';
import { replicaCount } from '../capacity/hardware.js';
import { line, numeric } from '../parsing/fields.js';
import { submissionRecord } from './record.js';
import { judgedReply, safetyRecord } from '../safety/record.js';
import { STAGES } from './status.js';

// The HTTP API's envelopes. The server declares them on its routes, and the client takes its types from them.

export const errorBody = z.object({
  error: z.object({
    code: z.string(),
    message: z.string(),
    faults: z.array(z.object({ key: z.string(), message: z.string() })).optional(),
  }),
});
export type ErrorBody = z.output<typeof errorBody>;

export const submissionPage = z.object({
  submissions: z.array(submissionRecord).describe('Newest first'),
  next: z.int().nullable().describe('Pass it as `before` for the next page'),
});
export type SubmissionPage = z.output<typeof submissionPage>;

export const namedSubmissions = z.object({
  matched: z
    .enum(['id', 'alias', 'name', 'repo'])
    .describe('An id goes before an alias, and both before names and repos, which count alike'),
  submissions: z.array(submissionRecord).describe("An alias's by their shares, and otherwise up to 50, newest first"),
});
export type NamedSubmissions = z.output<typeof namedSubmissions>;

export const hardwareChoice = z.object({
  name: z.string(),
  is_default: z.boolean(),
  engine: z.string(),
  quantizations: z.array(z.string()),
});
export type HardwareChoice = z.output<typeof hardwareChoice>;

export const eventPage = z.object({
  events: z.array(submissionEvent),
  cursor: z.int().describe('Pass it as `after` to read on'),
  more: z.boolean().describe('Whether further events are waiting'),
  submission: submissionRecord.describe('Unless `more`, no newer than the last event'),
});
export type EventPage = z.output<typeof eventPage>;

export const logQuery = z.strictObject({
  before: numeric(z.int().min(0)).optional().describe("A cursor. Default: the log's end"),
  limit: numeric(z.int().min(1).max(1000)).default(200),
  q: line(200).optional().describe('Text in the message, in any letter case'),
});
export type LogQuery = z.output<typeof logQuery>;

export const logPage = z.object({
  events: z.array(submissionEvent).describe('Oldest first'),
  earlier: z.int().nullable().describe('Pass it as `before` to read further back. A search may give it with no events'),
});
export type LogPage = z.output<typeof logPage>;

const seen = z
  .strictObject({ phase: z.int().min(0), used_by: z.array(z.string()).optional() })
  .optional()
  .describe(
    'From the record that the sender saw. The signal is refused if its status has changed since, or it has a new user',
  );
export type Seen = NonNullable<z.output<typeof seen>>;

export const signalRequest = z.strictObject({
  seen,
  reason: line(500).optional(),
  force: z.boolean().optional().describe('Deactivate or tear down a model that is in use'),
});

export const scaleRequest = z.strictObject({ seen, reason: line(500).optional(), replicas: replicaCount });

export const signalReceipt = z.object({
  outcome: z.enum(['requested', 'unchanged']),
  message: z.string(),
  request_id: z.string().describe('A `status` or `signal` event with this id answers a requested signal'),
  cursor: z.int().describe('That event comes after this cursor'),
  submission: submissionRecord,
});
export type SignalReceipt = z.output<typeof signalReceipt>;

export const serviceStatus = z.object({
  version: z.string(),
  temporal: z.object({ reachable: z.boolean(), workers: z.int().nullable(), ui: z.string().nullable() }),
});
export type ServiceStatus = z.output<typeof serviceStatus>;

export const replyPage = z.object({
  judge: safetyRecord.shape.judge,
  replies: z.array(judgedReply),
  next: z.int().nullable().describe('Pass it as `after` for the next page'),
});
export type ReplyPage = z.output<typeof replyPage>;

const amounts = z.record(z.string(), z.number());

export const capacityReport = z.object({
  limits: amounts.describe('gpus or gpus.TYPE, engines, and memory in bytes. What is not named has no limit'),
  used: amounts,
  claims: z
    .array(
      z.object({
        submission_id: z.string().describe('For a conversion, the submission that asked for it first'),
        developer_uid: z.string(),
        stage: z.enum(STAGES),
        needs: amounts.describe('Empty for a turn on the processor'),
        processor: z.enum(['alone', 'shared']).nullable(),
        since: z.iso.datetime().describe('When it was granted or, if it waits, asked for'),
        place: z.int().nullable().describe('null once granted. Slots and the processor each have a queue'),
        waits_for: z.string().nullable(),
      }),
    )
    .describe('The granted, and then the waiting in order'),
});
export type CapacityReport = z.output<typeof capacityReport>;

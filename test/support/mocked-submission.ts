import type { WorkflowHandle } from '@temporalio/client';
import type { Measurement } from '../../domain/measurement/kinds.js';
import { settingsFile } from '../../domain/settings/file.js';
import { gateOf } from '../../domain/submission/gate.js';
import type { Gate, SubmissionState } from '../../domain/submission/run.js';
import type { Status } from '../../domain/submission/status.js';
import { until } from './until.js';
import type { MockedWorkflows, Mocks } from './workflows.js';

interface Options {
  state?: Partial<SubmissionState>;
  gate?: Partial<Gate>;
  /** The measurements that the record opens when the model is deployed. */
  measure?: Measurement[];
  beforeFirstTask?: (handle: WorkflowHandle) => Promise<unknown>;
}

/** For a test that begins after the pipeline. */
export const DEPLOYED = { status: 'deployed', phase: 1, lease: 'first-lease' } as const;
export const INACTIVE = { status: 'inactive', phase: 2 } as const;

const DEFAULT_GATE = gateOf(settingsFile.parse({}), null);

/** Starts a submission's workflow. But for what `mocks` say, every stage passes and nobody uses the model. */
export async function startSubmission(temporal: MockedWorkflows, mocks: Mocks = {}, options: Options = {}) {
  const { gate, measure = [], beforeFirstTask } = options;
  const id = temporal.newId();
  const state: SubmissionState = {
    submission_id: id,
    model_repo: 'acme/model',
    gate: { ...DEFAULT_GATE, ...gate },
    phase: 0,
    status: 'pending',
    reason: 'Submitted',
    deaths: [],
    ...options.state,
  };
  const usual: Mocks = {
    latencyRound: () => ({ ok: true, passed: true, reason: 'It is fast enough' }),
    transition: ({ to, reason, phase, lease }) => ({
      status: to,
      reason,
      phase: phase + 1,
      lease: to === 'deployed' ? run.inputsOf('deploy').at(-1)?.lease : undefined,
      measuring: to === 'deployed' ? measure.map((kind) => ({ submission_id: id, kind, lease })) : [],
    }),
    markUnused: () => ({ users: [], seconds_left: 0 }),
    measureAgain: () => true,
    placeProfile: () => ({ isolated: false, levels: 0 }),
    profileLevel: () => ({ ok: true, summary: 'It peaks at 2 requests' }),
    scoreReplies: () => ({ ok: true, outcome: 'done', reason: 'All are family-friendly' }),
  };
  const run = await temporal.start('submission', [state], { ...usual, ...mocks }, { id, beforeFirstTask });

  return Object.assign(run, {
    id,
    /** Each status that the workflow has recorded. */
    statuses: () => run.inputsOf('transition').map(({ to }) => to),
    /** Waits until that status is recorded, and gives the change. */
    reaches: (status: Status) =>
      until(`${id} is ${status}`, () => run.inputsOf('transition').find(({ to }) => to === status)),
  });
}

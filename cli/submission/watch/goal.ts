import type { SubmissionEvent } from '../../../domain/submission/events.js';
import type { Measurement } from '../../../domain/measurement/kinds.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { isSettled } from '../../../domain/submission/is-settled.js';
import { MEASUREMENT_COMMANDS, isUnderMinimum, MEASUREMENTS, stateOf } from '../../measurement/state.js';

/** A part of a run that reports on its own: the stages up to `deployed`, or a measurement. */
export type Task = 'pipeline' | Measurement;

/** What to follow, and how far. */
export interface Goal {
  tasks: Task[];
  isReached(record: SubmissionRecord): boolean;
  /** What came before the newest such event belongs to an earlier run. */
  beginsWith(event: SubmissionEvent): boolean;
}

export function taskOf(event: SubmissionEvent): Task {
  const origin = 'stage' in event ? event.stage : event.source;
  return MEASUREMENTS.find((kind) => kind === origin) ?? 'pipeline';
}

const deployed: Goal = {
  tasks: ['pipeline'],
  isReached: ({ status }) => status !== 'pending',
  beginsWith: (event) => event.type === 'status' && event.status === 'pending',
};

function measured(kind: Measurement): Goal {
  return {
    tasks: [kind],
    isReached(record) {
      const aboutToGo = kind === 'safety' && isUnderMinimum(record) && !isSettled(record);
      return stateOf(record, kind) !== 'running' && !aboutToGo;
    },
    beginsWith: (event) =>
      (event.type === 'status' && event.status === 'pending') ||
      (event.type === 'signal' && event.signal === MEASUREMENT_COMMANDS[kind] && event.outcome === 'applied'),
  };
}

export const GOALS = {
  deployed,
  all: { ...deployed, tasks: ['pipeline', ...MEASUREMENTS], isReached: isSettled },
  profile: measured('profile'),
  safety: measured('safety'),
} satisfies Record<string, Goal>;

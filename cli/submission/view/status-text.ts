import type { SubmissionRecord } from '../../../domain/submission/record.js';
import type { Status } from '../../../domain/submission/status.js';
import { runningMeasurements } from '../../measurement/state.js';
import { stageTitle } from './stage.js';
import type { Colors } from '../../support/view/terminal.js';

const STATUS_COLORS: Record<Status, 'green' | 'red' | 'yellow' | 'cyan' | 'dim'> = {
  pending: 'cyan',
  deployed: 'green',
  inactive: 'yellow',
  failed: 'red',
  cancelled: 'dim',
  torndown: 'dim',
};

/** The status, and in brackets what the submission is doing or waiting to do. */
export function statusText(record: SubmissionRecord, colors: Colors): string {
  const { status, health } = record;
  if (health === 'unhealthy') return colors.red(`${status} (unhealthy)`);
  const doing = activityOf(record);
  return colors[STATUS_COLORS[status]](doing ? `${status} (${doing})` : status);
}

function activityOf(record: SubmissionRecord): string | undefined {
  const { status, stage } = record;
  const [first] = record.waiting;
  if (first) return `${stageTitle(first.stage)} waiting${first.place === null ? '' : `, place ${first.place}`}`;
  if (record.sleep) return record.sleep.state;
  if (status === 'pending' && stage) return stageTitle(stage);
  return runningMeasurements(record).length > 0 ? 'measuring' : undefined;
}

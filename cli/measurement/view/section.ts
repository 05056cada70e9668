import type { Measurement } from '../../../domain/measurement/kinds.js';
import type { MeasurementProgress, MeasurementRecord } from '../../../domain/measurement/record.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { stateOf } from '../state.js';
import { progressText } from '../../support/view/progress.js';
import { queueText, waitingOf } from '../../capacity/view/queue.js';
import { stageTime } from '../../submission/view/stage.js';
import type { Colors } from '../../support/view/terminal.js';
import { age, factTable, roughly, wrapped, type Fact } from '../../support/view/text.js';

// 80 columns, less the widest name and its margins.
const VALUE_WIDTH = 66;
const TITLES: Record<Measurement, string> = { profile: 'Profile', safety: 'Family-friendly score' };
const STATE_COLORS = { running: 'cyan', done: 'green', skipped: 'dim', failed: 'red', cancelled: 'yellow' } as const;

export function measurementTime({ started_at, ended_at }: MeasurementRecord, now: number): string {
  return stageTime({ started_at, seconds: null }, ended_at ? Date.parse(ended_at) : now);
}

/** A tail for a line of progress, or nothing while the time cannot be told. */
export function timeLeft(progress: MeasurementProgress | null | undefined): string {
  const seconds = progress?.seconds_left ?? null;
  return seconds === null ? '' : `, about ${roughly(seconds)} left`;
}

/** The title, how far the measurement has come or why it stopped, and then `facts`. */
export function measurementSection(
  record: SubmissionRecord,
  kind: Measurement,
  facts: Fact[],
  colors: Colors,
  now: number,
): string {
  const measurement = record[kind];
  const state = stateOf(record, kind);
  if (!measurement || !state) return '';
  const { progress, reason, ended_at } = measurement;
  const running = state === 'running';
  const waiting = waitingOf(record, kind);

  const when = running ? `for ${measurementTime(measurement, now)}` : ended_at && age(ended_at, now);
  const title = [`${colors.bold(TITLES[kind])}  ${colors[STATE_COLORS[state]](state)}`, when].filter(Boolean).join(' ');
  const rows: Fact[] = [
    ['Progress', running && progress && progressText(progress) + timeLeft(progress)],
    ['Queued', waiting && queueText(waiting)],
    ['Reason', state !== 'done' && reason],
    ...facts,
  ];
  const fitted = rows.map(([name, value]): Fact => [name, value && wrapped(value, VALUE_WIDTH)]);
  return [title, factTable(fitted, colors)].filter(Boolean).join('\n');
}

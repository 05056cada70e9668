import type { SubmissionEvent } from '../../../domain/submission/events.js';
import type { Measurement } from '../../../domain/measurement/kinds.js';
import type { SubmissionRecord, Waiting } from '../../../domain/submission/record.js';
import { PIPELINE_STAGES, type Stage, type StageOutcome } from '../../../domain/submission/status.js';
import { stateOf } from '../../measurement/state.js';
import type { Frame } from '../../support/view/live.js';
import { measurementTime, timeLeft } from '../../measurement/view/section.js';
import { progressBar, type Progress } from '../../support/view/progress.js';
import { queueText, waitingOf } from '../../capacity/view/queue.js';
import { currentStages, outcomeMark, stageTime, stageTitle } from './stage.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine, wrapped } from '../../support/view/text.js';

const TITLE_WIDTH = Math.max(...PIPELINE_STAGES.map((stage) => stage.length));
const TIME_WIDTH = 7;
// Kept free whatever follows the bar, so that the bar's width does not jump.
const TAIL_WIDTH = ', about 10 min left'.length;

/** What a stage under way last reported. */
export interface Activity {
  progress?: Progress;
  line?: string;
}

export function activityAfter(activity: Activity, event: SubmissionEvent): Activity {
  if (event.type === 'stage') return {};
  if (event.type === 'progress') return { ...activity, progress: event };
  return event.type === 'log' && event.level === 'info' ? { ...activity, line: event.message } : activity;
}

/** One frame's lines for the stages up to `deployed`. */
export function stageList(record: SubmissionRecord, activity: Activity, frame: Frame, colors: Colors): string[] {
  const begun = currentStages(record);
  const furthest = Math.max(-1, ...begun.map(({ name }) => PIPELINE_STAGES.findIndex((each) => each === name)));

  return PIPELINE_STAGES.flatMap((name, index) => {
    const waiting = waitingOf(record, name);
    if (waiting) {
      const waited = stageTime({ started_at: waiting.since, seconds: null }, frame.now);
      return [openLine(name, waited, () => 'waiting', frame, colors), ...queueLines(waiting, frame, colors)];
    }
    const stage = begun.findLast((each) => each.name === name);
    if (!stage) return record.status === 'pending' && index > furthest ? [colors.dim(`  ${titleOf(name)}`)] : [];

    const time = stageTime(stage, frame.now);
    if (stage.outcome) return [endedLine(name, time, stage.outcome, colors)];
    const { progress, line } = activity;
    const bar = (room: number): string => (progress ? progressBar(progress, room, colors) : '');
    return [openLine(name, time, bar, frame, colors), ...(line ? [colors.dim(`    ${oneLine(line)}`)] : [])];
  });
}

/** One frame's lines for a profile or a scoring. */
export function measurementLines(
  record: SubmissionRecord,
  kind: Measurement,
  activity: Activity,
  frame: Frame,
  colors: Colors,
): string[] {
  const measurement = record[kind];
  const state = stateOf(record, kind);
  // While it is pending, the record's measurements are of an earlier deployment.
  if (!measurement || !state || record.status === 'pending') return [];
  const time = measurementTime(measurement, frame.now);
  if (state !== 'running') return [endedLine(kind, time, state, colors)];

  const { progress } = measurement;
  const waiting = waitingOf(record, kind);
  const tail = waiting ? ', waiting' : timeLeft(progress);
  const bar = (room: number): string => (progress ? progressBar(progress, room - TAIL_WIDTH, colors) + tail : '');
  const head = openLine(kind, time, bar, frame, colors);
  if (waiting) return [head, ...queueLines(waiting, frame, colors)];

  // A profile's record counts levels, and its events count the requests of the level under way.
  const step = activity.progress;
  const isFiner = step && step.unit !== progress?.unit && step.done < step.total;
  const detail = isFiner ? `${step.done} of ${step.total} ${step.unit} of this level` : activity.line;
  return detail ? [head, colors.dim(`    ${oneLine(detail)}`)] : [head];
}

/** Wrapped and not cut, since its end may say how to make room. */
function queueLines(waiting: Waiting, { columns }: Frame, { yellow }: Colors): string[] {
  return wrapped(queueText(waiting), columns - 4)
    .split('\n')
    .map((line) => yellow(`    ${line}`));
}

function titleOf(stage: Stage): string {
  return stageTitle(stage).padEnd(TITLE_WIDTH);
}

function endedLine(stage: Stage, time: string, outcome: StageOutcome, colors: Colors): string {
  const remark = outcome === 'done' ? '' : `  ${outcome}`;
  return `${outcomeMark(outcome, colors)} ${titleOf(stage)} ${colors.dim(time.padStart(TIME_WIDTH) + remark)}`;
}

/** `rest` is told how many columns are left for it. */
function openLine(stage: Stage, time: string, rest: (room: number) => string, frame: Frame, colors: Colors): string {
  const title = titleOf(stage);
  const clock = time.padStart(TIME_WIDTH);
  const room = frame.columns - `x ${title} ${clock}  `.length;
  return `${colors.cyan(frame.spinner)} ${colors.bold(title)} ${clock}  ${rest(room)}`.trimEnd();
}

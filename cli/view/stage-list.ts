import type { SubmissionEvent } from '../../domain/events.js';
import type { SubmissionRecord } from '../../domain/record.js';
import { PIPELINE_STAGES } from '../../domain/status.js';
import type { Frame } from './live.js';
import { progressBar, type Progress } from './progress.js';
import { currentStages, outcomeMark, stageTime, stageTitle } from './record.js';
import type { Colors } from './terminal.js';
import { oneLine } from './text.js';

const TITLE_WIDTH = Math.max(...PIPELINE_STAGES.map((stage) => stage.length));
const TIME_WIDTH = 7;

/** What the stage under way last reported. */
export interface Activity {
  progress?: Progress;
  line?: string;
}

export function activityAfter(activity: Activity, event: SubmissionEvent): Activity {
  if (event.type === 'stage') return {};
  if (event.type === 'progress') return { ...activity, progress: event };
  return event.type === 'log' && event.level === 'info' ? { ...activity, line: event.message } : activity;
}

/** One frame of the live view. */
export function stageList(record: SubmissionRecord, activity: Activity, frame: Frame, colors: Colors): string[] {
  const begun = currentStages(record);
  const furthest = Math.max(-1, ...begun.map(({ name }) => PIPELINE_STAGES.findIndex((each) => each === name)));

  return PIPELINE_STAGES.flatMap((name, index) => {
    const title = stageTitle(name).padEnd(TITLE_WIDTH);
    const stage = begun.findLast((each) => each.name === name);
    if (!stage) return record.status === 'pending' && index > furthest ? [colors.dim(`  ${title}`)] : [];

    const time = stageTime(stage, frame.now).padStart(TIME_WIDTH);
    if (stage.outcome) {
      const remark = stage.outcome === 'done' ? '' : `  ${stage.outcome}`;
      return [`${outcomeMark(stage.outcome, colors)} ${title} ${colors.dim(time + remark)}`];
    }
    const room = frame.columns - `x ${title} ${time}  `.length;
    const bar = activity.progress ? `  ${progressBar(activity.progress, room, colors)}` : '';
    const latest = activity.line ? [colors.dim(`    ${oneLine(activity.line)}`)] : [];
    return [`${colors.cyan(frame.spinner)} ${colors.bold(title)} ${time}${bar}`, ...latest];
  });
}

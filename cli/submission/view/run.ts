import type { SubmissionEvent } from '../../../domain/submission/events.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { taskOf, type Task } from '../watch/goal.js';
import { eventLine, isWarning, eventThrottle } from './events.js';
import { LiveLines } from '../../support/view/live.js';
import { timeLeft } from '../../measurement/view/section.js';
import { activityAfter, measurementLines, stageList, type Activity } from './stage-list.js';
import type { Terminal } from '../../support/view/terminal.js';
import { printable } from '../../support/view/text.js';

/** Shows a run as it goes: a stage list on a terminal, and plain lines in a pipe. */
export interface RunView {
  update(record: SubmissionRecord, events: SubmissionEvent[]): void;
  warn(message: string): void;
  close(): void;
}

export function runView(terminal: Terminal, tasks: Task[]): RunView {
  return terminal.live ? liveView(terminal, tasks) : plainView(terminal);
}

function plainView(terminal: Terminal): RunView {
  const passes = eventThrottle();
  return {
    update(record, events) {
      for (const event of events.filter(passes)) {
        const task = taskOf(event);
        // The record's estimate is of now, so only a task's newest progress gets it.
        const newest = events.findLast((each) => each.type === 'progress' && taskOf(each) === task);
        const isCurrent =
          task !== 'pipeline' && event === newest && event.type === 'progress' && event.done < event.total;
        const left = isCurrent ? timeLeft(record[task]?.progress) : '';
        terminal.print(
          eventLine(event, terminal.colors) + (left && task === 'profile' ? `${left} for all levels` : left),
        );
      }
    },
    warn: (message) => terminal.warn(message),
    close: () => undefined,
  };
}

function liveView({ stream, colors }: Terminal, tasks: Task[]): RunView {
  let latest: SubmissionRecord | undefined;
  const activities: Record<Task, Activity> = { pipeline: {}, profile: {}, safety: {} };
  const lines = new LiveLines(stream, (frame) =>
    tasks.flatMap((task) => {
      if (!latest) return [];
      return task === 'pipeline'
        ? stageList(latest, activities[task], frame, colors)
        : measurementLines(latest, task, activities[task], frame, colors);
    }),
  );
  const warn = (message: string): void => lines.keep(`${colors.yellow('warning:')} ${printable(message)}`);
  return {
    update(record, events) {
      latest = record;
      for (const event of events) activities[taskOf(event)] = activityAfter(activities[taskOf(event)], event);
      for (const event of events.filter(isWarning)) warn(event.message);
      lines.draw();
    },
    warn,
    close: () => lines.close(),
  };
}

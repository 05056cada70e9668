import type { SubmissionEvent } from '../../domain/events.js';
import type { SubmissionRecord } from '../../domain/record.js';
import { eventLine, isWarning, worthALine } from './events.js';
import { LiveLines } from './live.js';
import { activityAfter, stageList, type Activity } from './stage-list.js';
import type { Terminal } from './terminal.js';
import { printable } from './text.js';

/** Shows a run as it goes: a stage list on a terminal, and plain lines in a pipe. */
export interface RunView {
  update(record: SubmissionRecord, events: SubmissionEvent[]): void;
  warn(message: string): void;
  close(): void;
}

export function runView(terminal: Terminal): RunView {
  return terminal.live ? liveView(terminal) : plainView(terminal);
}

function plainView(terminal: Terminal): RunView {
  const passes = worthALine();
  return {
    update(_record, events) {
      for (const event of events.filter(passes)) terminal.print(eventLine(event, terminal.colors));
    },
    warn: (message) => terminal.warn(message),
    close: () => undefined,
  };
}

function liveView({ stream, colors }: Terminal): RunView {
  let latest: SubmissionRecord | undefined;
  let activity: Activity = {};
  const lines = new LiveLines(stream, (frame) => (latest ? stageList(latest, activity, frame, colors) : []));
  const warn = (message: string): void => lines.keep(`${colors.yellow('warning:')} ${printable(message)}`);
  return {
    update(record, events) {
      latest = record;
      activity = events.reduce(activityAfter, activity);
      for (const event of events.filter(isWarning)) warn(event.message);
      lines.draw();
    },
    warn,
    close: () => lines.close(),
  };
}

import type { SubmissionEvent } from '../../../domain/submission/events.js';
import { STAGES } from '../../../domain/submission/status.js';
import { progressText, progressThrottle } from '../../support/view/progress.js';
import type { Colors } from '../../support/view/terminal.js';
import { hangingIndent, oneLine, printable } from '../../support/view/text.js';

const SOURCE_WIDTH = Math.max(...STAGES.map((stage) => stage.length));

export function isWarning(event: SubmissionEvent): boolean {
  return (event.type === 'log' && event.level === 'warn') || (event.type === 'signal' && event.outcome === 'dropped');
}

/** A filter that passes every event but most of the progress. */
export function eventThrottle(): (event: SubmissionEvent) => boolean {
  const passes = progressThrottle();
  return (event) => event.type !== 'progress' || passes(event.stage, event, Date.parse(event.time));
}

/** Time in UTC, source and message. */
export function eventLine(event: SubmissionEvent, colors: Colors): string {
  const time = event.time.replace(/\.\d+Z$/, 'Z');
  const source = oneLine(event.source).padEnd(SOURCE_WIDTH);
  const text = event.type === 'progress' ? progressText(event) : printable(event.message.trimEnd());
  const message = hangingIndent(text, time.length + source.length + 4);
  return `${colors.dim(time)}  ${colors.cyan(source)}  ${isWarning(event) ? colors.yellow(`warning: ${message}`) : message}`;
}

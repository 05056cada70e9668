import { InvalidArgumentError } from 'commander';
import { STATUSES, type Status } from '../../domain/submission/status.js';

// Parsers for commander. One for a flag that may be repeated also takes the value so far.

export function wholeNumber(min: number, max = Infinity): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

export function addLabel(text: string, labels: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Give key=value, such as run=sft-0412.');
  return { ...labels, [text.slice(0, equals)]: text.slice(equals + 1) };
}

export function addStatuses(text: string, statuses: Status[] = []): Status[] {
  const added = text.split(',').map((word) => {
    const status = STATUSES.find((each) => each === word.trim().toLowerCase());
    if (!status) throw new InvalidArgumentError(`Use ${STATUSES.join(', ')}.`);
    return status;
  });
  return [...statuses, ...added];
}

/** An empty id is usually a shell variable that was never set. */
export function submissionId(text: string): string {
  if (/^\.*$/.test(text.trim())) throw new InvalidArgumentError('Give a submission id.');
  return text.trim();
}

export function addSubmissionId(text: string, ids: string[] = []): string[] {
  return [...new Set([...ids, submissionId(text)])];
}

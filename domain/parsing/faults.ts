import { InvalidInput, type Fault, type Refusal } from '../support/errors.js';

export interface LineFault {
  line: number;
  message: string;
}

const MAX_FAULTS_SHOWN = 20;
/** Each bad row costs far more than a good one, and only the first few are shown. */
export const MAX_FAULTS_SOUGHT = 1000;

export function invalidFile(subject: string, message: string): InvalidInput {
  return new InvalidInput(subject, [{ key: '', message }]);
}

/** The first faults in the file's order, and how many more there are. */
export function invalidLines(subject: string, faults: LineFault[], unit = 'line'): InvalidInput {
  const shown: Fault[] = faults
    .toSorted((a, b) => a.line - b.line)
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ line, message }) => ({ key: `${unit} ${line}`, message }));
  const more = faults.length - shown.length;
  return new InvalidInput(subject, more > 0 ? [...shown, { key: '', message: `and at least ${more} more.` }] : shown);
}

/** Why a row was refused, on one line. */
export function explain(refusal: Refusal): string {
  if (!(refusal instanceof InvalidInput)) return refusal.message;
  return refusal.faults
    .slice(0, 3)
    .map(({ key, message }) => `${key} ${message}`.replace(/(?<![.?])$/, '.'))
    .join(' ');
}

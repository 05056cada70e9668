import { Template } from '@huggingface/jinja';
import { withinTime } from '../../adapters/system/time-limit.js';

// A chat template is a stranger's program, and it runs in the worker and in the server. So it gets limits.
const TIME_LIMIT_MS = 1000;
const MAX_RANGE = 100_000;
const MAX_OUTPUT_CHARACTERS = 4_000_000;

export type Jinja = (values: Record<string, unknown>) => string;

/** Returns a function that renders `source`. Both throw if it is malformed or passes a limit. */
export function compileJinja(source: string): Jinja {
  // As Python's Jinja does: every line ends in a line feed, and a byte order mark is not white space.
  const asPython = source.replace(/\r\n?/g, '\n').replace(/^\ufeff/, "{{ '$&' }}");
  const template = withinTime(TIME_LIMIT_MS, () => new Template(`{% set range = bounded_range %}\n${asPython}`));
  return (values) => {
    const text = withinTime(TIME_LIMIT_MS, () => template.render({ ...values, bounded_range: boundedRange }));
    if (text.length > MAX_OUTPUT_CHARACTERS) throw new RangeError(`it writes over ${MAX_OUTPUT_CHARACTERS} characters`);
    return text;
  };
}

function boundedRange(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= MAX_RANGE)) throw new RangeError(`it asks for a range of over ${MAX_RANGE} numbers`);
  return Array.from({ length }, (_, index) => start + index * step);
}

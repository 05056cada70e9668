import { Template } from '@huggingface/jinja';
import { withinTime } from '../../adapters/system/time-limit.js';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import type { Spelling } from './turn-gaps.js';

// A chat template is a stranger's program, and it runs in the worker and in the server. So it gets limits.
const TIME_LIMIT_MS = 1000;
const MAX_RANGE = 100_000;
const MAX_OUTPUT_CHARACTERS = 4_000_000;

type Jinja = (values: Record<string, unknown>) => string;

export class TemplateFault extends Refusal {
  /** `isFinal` if it is malformed or has passed a limit. Otherwise it raised an error, and other values may do. */
  constructor(
    cause: string,
    readonly isFinal: boolean,
  ) {
    super(`The model's chat template fails (${cause}). Choose a formatter, such as chatml.`);
  }
}

const compiled = new WeakMap<Spelling, Jinja>();

export function renderJinja(model: Spelling, values: Record<string, unknown>): Promise<string> {
  try {
    if (!compiled.has(model)) compiled.set(model, compileJinja(model.chat_template ?? ''));
    return Promise.resolve(compiled.get(model)!(values));
  } catch (error) {
    const isFinal = !compiled.has(model) || codeOf(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    return Promise.reject(new TemplateFault(messageOf(error), isFinal));
  }
}

/** Returns a function that renders `source`. Both throw if it is malformed or passes a limit. */
function compileJinja(source: string): Jinja {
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

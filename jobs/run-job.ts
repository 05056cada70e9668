import { z } from 'zod';
import { messageOf, Outage, Refusal } from '../domain/support/errors.js';
import type { JobLine } from '../domain/artifact/convert-job.js';

/** Runs this process as a job: its one argument is its spec, and it prints JSON lines that end in `done` or `error`. */
export async function runJob<Spec>(
  schema: z.ZodType<Spec>,
  work: (spec: Spec, print: (line: JobLine) => void) => Promise<void>,
): Promise<void> {
  const print = (line: JobLine): void => {
    process.stdout.write(`${JSON.stringify(line)}\n`);
  };
  // The job outlives whoever reads its lines.
  process.stdout.on('error', () => undefined);
  try {
    await work(parseSpec(schema, process.argv[2]), print);
    print({ type: 'done' });
  } catch (error) {
    const retryable = error instanceof Outage;
    print({
      type: 'error',
      message: messageOf(error),
      retryable,
      retry_after: retryable ? error.retryAfterSeconds : undefined,
    });
    process.exitCode = 1;
  }
}

function parseSpec<Spec>(schema: z.ZodType<Spec>, text = ''): Spec {
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    const fault = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new Refusal(`The job takes one argument, its spec in JSON. ${fault}`);
  }
}

import type { SubmissionEvent } from '../../domain/submission/events.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { Interrupted } from '../support/exit.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';

export const logsCommand: CommandDefinition = {
  name: 'logs',
  summary: "Print a submission's log",
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} -f`],
  flags: (command) =>
    command.addArgument(idArgument()).option('-f, --follow', 'keep printing until the status is final'),
  handler: logs,
};

async function logs(context: Context, id: string, { follow }: { follow?: boolean }): Promise<void> {
  const { eventLine, eventThrottle } = await import('./view/events.js');
  const { terminal, host } = context;
  const client = await context.connect();
  await lookUp(context, client, id);

  const signal = host.catchInterrupt();
  const passes = eventThrottle();
  const seen: SubmissionEvent[] = [];
  try {
    for await (const { events, more } of client.follow(id, { signal })) {
      if (terminal.json) seen.push(...events);
      if (follow || !terminal.json) {
        for (const event of events.filter(passes)) terminal.print(eventLine(event, terminal.colors));
      }
      if (!follow && !more) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  terminal.result(seen);
  if (signal.aborted) throw new Interrupted();
}

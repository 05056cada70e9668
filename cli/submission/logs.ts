import type { SubmissionEvent } from '../../domain/submission/events.js';
import type { Context } from '../support/context.js';
import { Interrupted } from '../support/exit.js';
import { lookUp } from '../support/lookup.js';
import { eventLine, worthALine } from './view/events.js';

export async function logs(context: Context, id: string, { follow }: { follow?: boolean }): Promise<void> {
  const { terminal, host } = context;
  const client = await context.connect();
  await lookUp(context, client, id);

  const signal = host.catchInterrupt();
  const passes = worthALine();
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

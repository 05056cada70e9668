import type { Comparison, SlipwayClient } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { Interrupted, RunFailed } from '../support/exit.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';

/** A model's count of examples is printed no more often than this. */
const QUIET_MS = 5000;

/** Says what each model is doing, until the comparison has ended with a result. */
export async function followComparison(
  { terminal, host, slipway }: Context,
  client: SlipwayClient,
  begun: Comparison,
): Promise<Comparison> {
  const { comparison_id: id } = begun;
  const said = new Map<string, { doing: string; at: number }>();
  const onLook = ({ rows }: Comparison): void => {
    for (const { submission_id, doing } of rows) {
      const last = said.get(submission_id);
      const onlyCounts = last && doing?.replace(/\d+/g, '') === last.doing.replace(/\d+/g, '');
      if (!doing || doing === 'pending' || doing === last?.doing || (onlyCounts && Date.now() - last.at < QUIET_MS))
        continue;
      said.set(submission_id, { doing, at: Date.now() });
      terminal.print(terminal.colors.dim(oneLine(`  ${submission_id}: ${doing}`)));
    }
  };
  const signal = host.catchInterrupt();
  const ended = await warnIfStalled(
    client,
    (message) => terminal.warn(message),
    client.compared(id, { signal, onLook }),
  ).catch((error: unknown) => {
    if (!signal.aborted) throw error;
    throw new Interrupted(
      `Stopped following. It goes on: see \`${slipway} comparisons show ${id}\`, or \`${slipway} comparisons cancel ${id}\`.`,
    );
  });
  if (ended.status === 'done') return ended;
  terminal.result(ended);
  throw new RunFailed(`${id} is ${ended.status}: ${ended.recommendation}`);
}

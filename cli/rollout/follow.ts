import type { Rollout, SlipwayClient } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { EXIT, Interrupted, type ExitCode } from '../support/exit.js';
import { LiveLines } from '../support/view/live.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';
import { conclusionText, stepText } from './view/rollout.js';

/** Where lines cannot be redrawn, the step under way is printed this often. */
const REPEAT_MS = 60_000;

/** Shows each step with its evidence, until the rollout is promoted or rolled back. */
export async function followRollout(
  { terminal, host, slipway }: Context,
  client: SlipwayClient,
  begun: Rollout,
): Promise<ExitCode> {
  const { rollout_id: id } = begun;
  let underWay: string[] = [];
  const live = terminal.live ? new LiveLines(terminal.stream, () => underWay) : undefined;
  const keep = (text: string): void => (live ? live.keep(text) : terminal.print(text));
  let kept = 0;
  let said = { state: '', at: 0 };

  const show = ({ steps, step, status, reason, ended_at }: Rollout): void => {
    const open = steps[step - 1];
    const lines = [open && stepText(open, terminal.colors), terminal.colors.dim(`  ${oneLine(reason)}`)];
    underWay = ended_at ? [] : lines.flatMap((text) => text?.split('\n') ?? []);
    for (; steps[kept]?.outcome; kept++) keep(stepText(steps[kept]!, terminal.colors));
    if (live || ended_at) return;
    const state = [step, status, step === 0 && reason].join();
    const isRepeat = state === said.state;
    if (isRepeat && Date.now() - said.at < REPEAT_MS) return;
    said = { state, at: Date.now() };
    keep(isRepeat ? underWay.join('\n') : oneLine(`• ${open ? `${open.weight}%` : 'The gates'}: ${reason}`));
  };

  const signal = host.catchInterrupt();
  try {
    const warn = (message: string): void => (live ? keep(oneLine(message)) : terminal.warn(message));
    const ended = await warnIfStalled(client, warn, client.rolledOut(id, { signal, onLook: show }));
    show(ended);
    keep(`\n${conclusionText(ended)}`);
    terminal.result(ended);
    return ended.status === 'promoted' ? EXIT.done : EXIT.failed;
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new Interrupted(
      `Stopped following. It goes on: see \`${slipway} rollouts watch ${id}\`, or \`${slipway} rollouts abort ${id}\`.`,
    );
  } finally {
    live?.close();
  }
}

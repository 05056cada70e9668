import type { SlipwayClient, SubmissionEvent, SubmissionRecord } from '../../../client/api.js';
import type { Context } from '../../support/context.js';
import { Interrupted } from '../../support/exit.js';
import { GOALS, taskOf, type Goal } from './goal.js';
import { measurementNames, runningMeasurements } from '../../measurement/state.js';
import { runView } from '../view/run.js';
import { warnIfStalled } from '../../support/waiting.js';

type Until = keyof typeof GOALS;

/** Shows the run until it has come that far. Ctrl-C stops following, not the run. */
export async function follow(
  context: Context,
  client: SlipwayClient,
  id: string,
  until: Until = 'deployed',
): Promise<SubmissionRecord> {
  const goal: Goal = GOALS[until];
  const signal = context.host.catchInterrupt();
  const view = runView(context.terminal, goal.tasks);
  let latest: SubmissionRecord | undefined;

  async function show(): Promise<SubmissionRecord> {
    let unseen: SubmissionEvent[] = [];
    for await (const { events, more, submission } of client.follow(id, { signal })) {
      unseen = unseen.concat(events);
      if (more) continue;
      latest = submission;
      const start = unseen.findLastIndex((event) => goal.beginsWith(event));
      const shown = unseen.slice(Math.max(0, start)).filter((event) => goal.tasks.includes(taskOf(event)));
      view.update(submission, shown);
      unseen = [];
      if (goal.isReached(submission)) return submission;
    }
    return client.get(id);
  }

  try {
    return await warnIfStalled(client, (message) => view.warn(message), show());
  } catch (error) {
    throw signal.aborted ? new Interrupted(detachMessage(context.slipway, id, until, latest)) : error;
  } finally {
    view.close();
  }
}

function detachMessage(slipway: string, id: string, until: Until, record?: SubmissionRecord): string {
  const measuring = record ? runningMeasurements(record) : [];
  const watch = `${slipway} watch ${id}${until === 'deployed' ? '' : ' --wait all'}`;
  if (measuring.length === 0) {
    return `Stopped following. The run goes on.\n  Watch it:   ${watch}\n  Cancel it:  ${slipway} cancel ${id}`;
  }
  return [
    `Stopped following. The ${measurementNames(measuring)} will go on.`,
    `  Watch:           ${watch}`,
    `  Stop measuring:  ${slipway} cancel ${id}`,
  ].join('\n');
}

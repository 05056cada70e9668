import type { SlipwayClient, SubmissionEvent, SubmissionRecord } from '../client/api.js';
import type { Context } from './context.js';
import { Interrupted, RunFailed } from './exit.js';
import { runView, type RunView } from './view/run-view.js';
import { explainingDelay } from './waiting.js';

/** Shows the run until the submission is no longer `pending`. Ctrl-C stops following, not the run. */
export async function follow(context: Context, client: SlipwayClient, id: string): Promise<SubmissionRecord> {
  const { host, terminal, slipway } = context;
  const signal = host.catchInterrupt();
  const view = runView(terminal);
  try {
    return await explainingDelay(client, (message) => view.warn(message), showUntilSettled(client, id, view, signal));
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new Interrupted(
      `Stopped following. The run goes on.\n  Watch it:   ${slipway} watch ${id}\n  Cancel it:  ${slipway} cancel ${id}`,
    );
  } finally {
    view.close();
  }
}

async function showUntilSettled(
  client: SlipwayClient,
  id: string,
  view: RunView,
  signal: AbortSignal,
): Promise<SubmissionRecord> {
  let unseen: SubmissionEvent[] = [];
  for await (const { events, more, submission } of client.follow(id, { signal })) {
    unseen = unseen.concat(events);
    if (more) continue;
    // What came before the newest change to `pending` belongs to an earlier deployment.
    const start = unseen.findLastIndex((event) => event.type === 'status' && event.status === 'pending');
    view.update(submission, unseen.slice(Math.max(0, start)));
    unseen = [];
    if (submission.status !== 'pending') return submission;
  }
  return client.get(id);
}

export function requireDeployed({ submission_id, status, status_reason }: SubmissionRecord): void {
  if (status === 'deployed') return;
  throw new RunFailed(`${submission_id} ${status === 'failed' ? 'failed' : `is ${status}`}: ${status_reason}`);
}

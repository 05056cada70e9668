// The rules of docs/reference/pipeline.md, written out again so that the product is not its own judge.
import type { Records } from '../../adapters/records/index.js';
import type { SubmissionEvent } from '../../domain/submission/events.js';
import type { Status } from '../../domain/submission/status.js';
import type { Entry, Ledger, Operation } from './ledger.js';

type Change = Extract<SubmissionEvent, { type: 'status' }>;

export interface History {
  entry: Entry;
  events: SubmissionEvent[];
  /** How many of its jobs and engines the run killed. */
  kills: number;
  /** When the home's disk was filled. */
  fillings: number[];
}

export async function historyOf(records: Records, { faults }: Ledger, id: string, entry: Entry): Promise<History> {
  const artifact = (await records.submissions.get(id))?.inspected?.artifact;
  return {
    entry,
    events: await records.events.after(id, 0, 100_000),
    kills: faults.filter((hit) => hit.submission === id || (artifact && hit.artifact === artifact)).length,
    fillings: faults.filter(({ kind, name }) => kind === 'full disk' && name === 'home').map(({ time }) => time),
  };
}

export const FINAL: Status[] = ['failed', 'cancelled', 'torndown'];

const NEXT: Partial<Record<Status | 'nothing', Status[]>> = {
  nothing: ['pending'],
  pending: ['deployed', 'inactive', ...FINAL],
  deployed: ['inactive', ...FINAL],
  inactive: ['pending', ...FINAL],
};

/** Reasons to give up, and the fewest kills that make each true. */
const LIMITS: [RegExp, kills: number][] = [
  [/was killed 10 times/, 10],
  [/keeps dying/, 5],
  [/engine stopped 3 times/, 3],
];

/** What is wrong with one submission's log. Waiting mends none of it. */
export function faultsInHistory(history: History) {
  const { entry, events } = history;
  const faults: string[] = [];
  const answered: number[] = [];
  let status: Status | undefined;
  let stays = 0;

  for (const [index, event] of events.entries()) {
    const moveFor = (operation: Operation) => moveOf(operation, status, stays > 1);
    if (event.type === 'status') {
      const change = `went from ${status} to ${event.status} (${event.reason})`;
      if (!NEXT[status ?? 'nothing']?.includes(event.status)) faults.push(`${change}, which is illegal`);
      else if (status && !hasCause(event, history, moveFor)) faults.push(`${change} without a cause`);
      status = event.status;
      if (status === 'pending') stays++;
    }
    if (event.type === 'signal' && moveFor(event.signal)) {
      faults.push(`was ${status}, yet its ${event.signal} changed no status: ${event.message}`);
    }
    if (event.type === 'stage' && event.outcome === 'failed' && ['profile', 'safety'].includes(event.stage)) {
      const reason = events[index - 1]!.message;
      const terminated = /ended early/.test(reason) && wasSent(entry, 'Terminate a child');
      if (!terminated && !isOverLimit(reason, history)) faults.push(`failed its ${event.stage} stage: ${reason}`);
    }
    const order = entry.orders.findIndex(({ request_id }) => request_id && request_id === requestOf(event));
    if (order >= 0) answered.push(order);
  }
  if (answered.some((order, index) => order <= (answered[index - 1] ?? -1))) {
    faults.push(`answered its orders twice or out of turn: ${answered.map((order) => order + 1).join(', ')}`);
  }
  return faults;
}

/** The acknowledged orders that have not had their effect. */
export function ordersOutstanding({ entry, events }: History) {
  const { status, reason } = events.findLast((event) => event.type === 'status') ?? {};
  const isOver = status !== undefined && FINAL.includes(status);
  // Temporal's Terminate discards the signals that wait, and the answer to one that has ended the run already.
  if (isOver && wasSent(entry, 'Terminate')) return [];
  return entry.orders
    .filter(({ operation, acknowledged, request_id }) => {
      if (request_id) return !events.some((event) => requestOf(event) === request_id);
      return acknowledged && ['Cancel', 'Terminate', 'teardown'].includes(operation) && !isOver;
    })
    .map(
      ({ operation, note }) =>
        `is ${status} (${reason}), and ${note}, ${operation}, was acknowledged but had no effect`,
    );
}

export function wasSent({ orders }: Entry, ...deeds: Operation[]) {
  return orders.some(({ operation }) => deeds.includes(operation));
}

function moveOf(operation: Operation, from: Status | undefined, redeploying: boolean): Status | undefined {
  if (!from || FINAL.includes(from)) return undefined;
  if (operation === 'teardown') return 'torndown';
  if (operation === 'cancel' && from === 'pending') return redeploying ? 'inactive' : 'cancelled';
  if (operation === 'deactivate' && from === 'deployed') return 'inactive';
  return operation === 'redeploy' && from === 'inactive' ? 'pending' : undefined;
}

function hasCause(change: Change, history: History, moveFor: (operation: Operation) => Status | undefined) {
  const { status, reason, actor } = change;
  const { entry } = history;
  const order = entry.orders.find(({ note }) => reason.endsWith(`: ${note}`));
  if (order) return moveFor(order.operation) === status;
  if (actor.startsWith('compare-')) return Boolean(entry.compared) && status !== 'failed' && status !== 'torndown';
  if (actor === 'temporal') return status === 'cancelled' && wasSent(entry, 'Cancel');
  if (actor === 'reconciler') return status === 'failed' && /terminated/.test(reason) && wasSent(entry, 'Terminate');
  if (status === 'deployed') return !entry.refusal;
  if (status === 'inactive' && entry.evaluate_only && /only to be evaluated/.test(reason)) return true;
  if (status === 'failed' && (entry.refusal?.test(reason) || foundNoRoom(change, history))) return true;
  return (status === 'failed' || status === 'inactive') && isOverLimit(reason, history);
}

/** A model that does not fit on the disk is refused before it is first deployed. Other faults may delay the verdict. */
function foundNoRoom({ reason, time }: Change, { events, fillings }: History) {
  const wasDeployed = events.some((event) => event.type === 'status' && event.status === 'deployed');
  const wasFull = fillings.map((filled) => Date.parse(time) - filled).some((since) => since > 0 && since < 120_000);
  return /disk.* full|free.* disk|disk.* free/is.test(reason) && wasFull && !wasDeployed;
}

function isOverLimit(reason: string, { kills }: History) {
  return LIMITS.some(([says, fewest]) => says.test(reason) && kills >= fewest);
}

function requestOf(event: SubmissionEvent) {
  return 'request_id' in event ? event.request_id : undefined;
}

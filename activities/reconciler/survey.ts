import type { OpenSubmission } from '../../adapters/records/submission/submissions.js';
import type { Hold } from '../../adapters/records/database/tables.js';
import type { Runtime } from '../../adapters/runtime/runtime.js';
import type { ListedRun, WorkflowState } from '../../client/temporal/index.js';
import type { WorkloadRef } from '../../domain/workload/spec.js';
import type { Attempt } from '../support/attempt.js';
import type { Findings } from './action.js';
import type { Services } from '../support/services.js';

/** What one pass has read, and what it has found so far. */
export interface Survey extends Findings {
  services: Services;
  attempt: Attempt;
  workloads: Awaited<ReturnType<Runtime['list']>>;
  holds: Hold[];
  open: Map<string, OpenSubmission>;
  /** From an index that lags. */
  running: Map<string, ListedRun>;
  stateOf: (workflowId: string) => Promise<WorkflowState>;
}

export async function survey(services: Services, attempt: Attempt): Promise<Survey> {
  const { records, runtime, temporal } = services;
  // In this order: a hold is taken before its workload is made, and by a workflow that is running.
  const workloads = await runtime.list();
  const holds = await records.holds.find();
  const open = new Map((await records.submissions.open()).map((each) => [each.id, each]));
  const running = await temporal.running();
  const stateOf = async (id: string): Promise<WorkflowState> => (running.has(id) ? 'running' : temporal.stateOf(id));
  return { services, attempt, workloads, holds, open, running, stateOf, actions: [], inconsistencies: [], notes: [] };
}

export function keyOf({ name, lease }: WorkloadRef): string {
  return `${name} ${lease}`;
}

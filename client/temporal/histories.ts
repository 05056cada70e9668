import { isGrpcServiceError } from '@temporalio/client';
import type { Link } from './link.js';

const NOT_FOUND = 5;

interface Run {
  runId: string;
  startTime: Date;
}

/** Deletes workflows' histories. */
export class Histories {
  constructor(
    private readonly link: Link,
    private readonly newestRunOf: (workflowId: string) => Promise<Run | undefined>,
  ) {}

  /**
   * Asks for each run to be deleted, which ends one that is running. Temporal does it in its own time, so ask again
   * until this returns 0, the number of runs that it found.
   */
  async delete(workflowId: string, startedBefore?: Date): Promise<number> {
    // The index lags, and is the only way to the runs before the newest.
    const runs = [await this.newestRunOf(workflowId), ...(await this.listed(workflowId))];
    const due = runs.flatMap((run) => (run && !(startedBefore && run.startTime >= startedBefore) ? run.runId : []));
    for (const runId of new Set(due)) {
      const request = { namespace: this.link.namespace, workflowExecution: { workflowId, runId } };
      try {
        await this.link.bounded((client) => client.workflowService.deleteWorkflowExecution(request));
      } catch (error) {
        if (!isGrpcServiceError(error) || Number(error.code) !== NOT_FOUND) throw error;
      }
    }
    return new Set(due).size;
  }

  private listed(workflowId: string): Promise<Run[]> {
    return this.link.bounded(async (client) => {
      const runs: Run[] = [];
      for await (const run of client.workflow.list({ query: `WorkflowId = ${JSON.stringify(workflowId)}` }))
        runs.push(run);
      return runs;
    }, 30_000);
  }
}

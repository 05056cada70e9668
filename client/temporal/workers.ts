import { randomUUID } from 'node:crypto';
import { isGrpcServiceError } from '@temporalio/client';
import { msToTs } from '@temporalio/common/lib/time';
import { TASK_QUEUE, WORKER_HEARTBEAT_SECONDS } from '../../domain/support/temporal-names.js';
import type { Link } from './link.js';

/** A worker that has missed ten heartbeats is frozen or dead. */
const SILENCE_SECONDS = 10 * WORKER_HEARTBEAT_SECONDS;
/** gRPC's INVALID_ARGUMENT, PERMISSION_DENIED and UNIMPLEMENTED, as from an older or stricter Temporal. */
const NOT_OFFERED: number[] = [3, 7, 12];
const WORKFLOW_TASK_QUEUE = 1;

/** Which workers are alive. */
export class Workers {
  constructor(private readonly link: Link) {}

  /**
   * Workers that poll and have not fallen silent. Polls alone say little: one lasts up to 60 s, and Temporal counts its
   * end as a sign of life. They are all there is to go by where Temporal keeps no heartbeats.
   */
  async count(): Promise<number> {
    const { pollers } = await this.link.bounded((client) =>
      client.workflowService.describeTaskQueue({
        namespace: this.link.namespace,
        taskQueue: { name: TASK_QUEUE },
        taskQueueType: WORKFLOW_TASK_QUEUE,
      }),
    );
    const heartbeats = await this.lastHeartbeats();
    const now = Date.now() / 1000;
    return pollers.filter(({ identity, lastAccessTime }) =>
      heartbeats
        ? now - (heartbeats.get(identity!) ?? 0) < SILENCE_SECONDS
        : now - Number(lastAccessTime?.seconds) < 90,
    ).length;
  }

  /** The SDK's first heartbeat comes an interval late, and until then the worker would not count. */
  async announce(workerIdentity: string): Promise<void> {
    const heartbeat = { workerIdentity, workerInstanceKey: randomUUID(), taskQueue: TASK_QUEUE };
    await this.link.bounded((client) =>
      client.workflowService.recordWorkerHeartbeat({
        namespace: this.link.namespace,
        workerHeartbeat: [{ ...heartbeat, heartbeatTime: msToTs(Date.now()) }],
      }),
    );
  }

  /** In seconds, by identity, which a restarted container shares with the one before. */
  private async lastHeartbeats(): Promise<Map<string, number> | undefined> {
    const { namespace } = this.link;
    const request = { namespace, query: `TaskQueue = '${TASK_QUEUE}'` };
    const times = new Map<string, number>();
    try {
      const { namespaceInfo } = await this.link.bounded((client) =>
        client.workflowService.describeNamespace({ namespace }),
      );
      if (!namespaceInfo?.capabilities?.workerHeartbeats) return undefined;
      const { workersInfo } = await this.link.bounded((client) => client.workflowService.listWorkers(request));
      for (const { workerHeartbeat } of workersInfo) {
        const identity = workerHeartbeat?.workerIdentity ?? '';
        times.set(identity, Math.max(times.get(identity) ?? 0, Number(workerHeartbeat?.heartbeatTime?.seconds ?? 0)));
      }
      return times;
    } catch (error) {
      if (isGrpcServiceError(error) && NOT_OFFERED.includes(error.code)) return undefined;
      throw error;
    }
  }
}

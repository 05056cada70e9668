import { isIPv6 } from 'node:net';
import { DefaultLogger, Runtime, type LogEntry } from '@temporalio/worker';
import { log } from '../adapters/log.js';
import { messageOf, Refusal } from '../domain/support/errors.js';
import type { SettingsFile } from '../domain/settings/file.js';
import { submissionOfHolder, WORKER_HEARTBEAT_SECONDS } from '../domain/support/temporal-names.js';

/** Sends the SDK's log, its native core's included, to ours, and serves its metrics if they have a port. */
export function installTelemetry({ metrics_host: host, metrics_port: port }: SettingsFile['worker']): void {
  const bindAddress = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const prometheus = { bindAddress, countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true };
  try {
    Runtime.install({
      logger: new DefaultLogger('WARN', write),
      shutdownSignals: [],
      workerHeartbeatInterval: WORKER_HEARTBEAT_SECONDS * 1000,
      telemetryOptions: {
        logging: { filter: { core: 'ERROR' }, forward: {} },
        ...(port !== undefined && { metrics: { prometheus } }),
      },
    });
  } catch (error) {
    if (port === undefined) throw error;
    throw new Refusal(
      `Cannot serve metrics on ${bindAddress} (${messageOf(error)}). Choose another with worker.metrics_port.`,
    );
  }
}

/** Only chosen fields, since the SDK's include task tokens. */
function write({ level, message, meta = {} }: LogEntry): void {
  const { workflowId, activityType, submission_id, error } = meta as Record<string, unknown>;
  const owner = typeof workflowId === 'string' ? submissionOfHolder(workflowId) : '';
  const fields = {
    submission_id: submission_id ?? (/_v\d+$/.test(owner) ? owner : undefined),
    workflow_id: workflowId,
    activity: activityType,
    ...(error !== undefined && { err: error }),
  };
  log[level === 'ERROR' ? 'error' : 'warn'](fields, message);
}

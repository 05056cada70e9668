import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker, type WorkerOptions as TemporalWorkerOptions } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { createServices } from '../activities/support/services.js';
import { prepareWebhooks, startDeliveries } from '../activities/webhook/deliveries.js';
import { createAdapters } from '../adapters/index.js';
import { log } from '../adapters/log.js';
import { stopWhenSuperseded } from '../application/start-up/schema-watch.js';
import { refuseAbandonedRuntime, refuseAbandonedStore } from '../application/start-up/move-check.js';
import { loadSettings } from '../adapters/settings/load.js';
import { temporalSettings, type TemporalSettings } from '../adapters/settings/temporal.js';
import { keepHeapSmall } from '../adapters/system/heap.js';
import { afterAnyOutage } from '../adapters/system/outage.js';
import { overwrite } from '../adapters/system/overwrite.js';
import { shutdownSignal } from '../adapters/system/shutdown.js';
import { Temporal } from '../client/temporal/index.js';
import { rootMessageOf } from '../domain/support/errors.js';
import { SEARCH_ATTRIBUTES, TASK_QUEUE } from '../domain/support/temporal-names.js';
import { sharesMachine } from '../domain/workload/runtimes.js';
import { repeat } from './repeat.js';
import { scheduleIfLost } from './schedules.js';
import { installTelemetry } from './telemetry.js';

export interface WorkerOptions {
  config?: string;
  /** Gets the worker's pid once it takes work. */
  readyFile?: string;
}

const WORKFLOW_BUNDLE = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));
/** Nothing is lost by leaving early, so a Temporal that does not answer must not hold up the exit. */
const SHUTDOWN_LIMIT_MS = 3500;
const WEBHOOK_POLL_SECONDS = 1;
/**
 * The SDK takes a worker that was frozen for 5 s for a workflow that spins, and interrupting it can abort Node
 * (nodejs/node#38503). It reads this option, though its types leave it out.
 */
export const PATIENT_SANDBOX = { isolateExecutionTimeout: '10 minutes' };

/** Works until SIGTERM or SIGINT. Stopping undoes nothing: jobs and services go on, and the next worker re-attaches. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  keepHeapSmall();
  const stop = shutdownSignal();
  const overdue = new Promise((resolve) =>
    stop.addEventListener('abort', () => setTimeout(resolve, SHUTDOWN_LIMIT_MS)),
  );
  await Promise.race([work(options, stop), overdue]);
}

async function work({ config, readyFile }: WorkerOptions, stop: AbortSignal): Promise<void> {
  const settings = loadSettings(config);
  const target = temporalSettings(process.env);
  const adapters = await afterAnyOutage(() => createAdapters(settings, process.env));
  await afterAnyOutage(() => refuseAbandonedStore(adapters));
  await afterAnyOutage(() => refuseAbandonedRuntime(adapters));
  stopWhenSuperseded(adapters.records, stop);
  if (sharesMachine(settings)) await adapters.tools();

  installTelemetry(settings.worker);
  // Outside Temporal, since the logs are this machine's and grow whether or not Temporal is up.
  repeat("trim the engines' logs", 60, stop, async () => adapters.runtime.trimLogs?.());

  const temporal = new Temporal(target);
  const services = createServices(adapters, settings, temporal);
  // The first look for deliveries makes up for it.
  await prepareWebhooks(services).catch((error: unknown) =>
    log.warn(`Cannot prepare the webhooks: ${rootMessageOf(error)}`),
  );
  const connected = await connect(target, temporal, stop, {
    namespace: target.namespace,
    taskQueue: TASK_QUEUE,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(services),
    // Activities mostly wait, some of them for other activities, so there must be room for all.
    maxConcurrentActivityTaskExecutions: 1_000_000,
    maxCachedWorkflows: 1000,
    // A cancel reaches an activity in the reply to a heartbeat.
    maxHeartbeatThrottleInterval: '700ms',
    stickyQueueScheduleToStartTimeout: '2s',
    ...PATIENT_SANDBOX,
  });
  if (!connected) return;
  const { connection, worker } = connected;

  // An older Temporal keeps no heartbeats.
  await temporal.workers.announce(worker.options.identity).catch(() => undefined);
  await worker.runUntil(async () => {
    if (readyFile) overwrite(readyFile, String(process.pid));
    log.info(`The worker takes work from ${target.connection.address}, task queue ${TASK_QUEUE}`);
    // Not on a Schedule, which someone may pause. Its place is in the records, so any number of workers may do it.
    repeat("start the webhooks' deliveries", WEBHOOK_POLL_SECONDS, stop, () => startDeliveries(services));
    await keepArenaScheduled(temporal, settings.arena.interval, stop);
    repeat('schedule the reconciler', 15, stop, () => scheduleIfLost(temporal, settings.arena.interval));
    if (!stop.aborted) await new Promise((resolve) => stop.addEventListener('abort', resolve));
  });
  await Promise.all([connection.close(), temporal.close(), adapters.records.close()]);
}

/** After the worker takes work, since changing a schedule can be slow. */
async function keepArenaScheduled(temporal: Temporal, seconds: number, stop: AbortSignal): Promise<void> {
  const stopped = once(stop, 'abort');
  while (!stop.aborted) {
    try {
      return void (await Promise.race([temporal.schedules.ensureArena(seconds), stopped]));
    } catch (error) {
      log.warn(`Cannot schedule the arena's review yet: ${rootMessageOf(error)}`);
      await Promise.race([sleep(5000, undefined, { ref: false }), stopped]);
    }
  }
}

/** Waits for Temporal, and prepares its namespace. Undefined if told to stop first. */
async function connect(
  target: TemporalSettings,
  temporal: Temporal,
  stop: AbortSignal,
  options: TemporalWorkerOptions,
): Promise<{ connection: NativeConnection; worker: Worker } | undefined> {
  for (let tries = 1; !stop.aborted; tries++) {
    let connection: NativeConnection | undefined;
    try {
      await temporal.schedules.ensureReconciler();
      // Temporal Cloud has no such call: there the operator adds them.
      await temporal.registerSearchAttributes().catch((error: unknown) => {
        const names = Object.values(SEARCH_ATTRIBUTES).join(' and ');
        log.warn(`Make sure that the keyword search attributes ${names} exist: ${rootMessageOf(error)}`);
      });
      connection = await NativeConnection.connect(target.connection);
      return { connection, worker: await Worker.create({ ...options, connection }) };
    } catch (error) {
      // Of all that creating a worker does, only the look at its namespace needs Temporal.
      if (connection && !rootMessageOf(error).includes('could not be described')) throw error;
      await connection?.close();
      if (tries % 20 === 2) log.warn(`Waiting for Temporal at ${target.connection.address}: ${rootMessageOf(error)}`);
      await sleep(200);
    }
  }
  return undefined;
}

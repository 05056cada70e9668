import { EngineError } from '../../adapters/engine/engine.js';
import type { Endpoint } from '../../adapters/runtime/runtime.js';
import { checkArtifact } from '../../adapters/store/fetch.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import type { Phase } from '../../domain/submission/run.js';
import type { ServedByStart } from '../../domain/workload/served-by.js';
import type { Stage } from '../../domain/submission/status.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { placeOf, type Manifest, type WorkloadRef } from '../../domain/workload/spec.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { ServedModel } from '../../inference/served.js';
import { READ_WEIGHTS_SECONDS, type Attempt } from '../support/attempt.js';
import { leaveProcessor, removeHeld } from '../submission/clean-up.js';
import { warning } from '../support/log-lines.js';
import { ObstacleWatch } from './obstacles.js';
import { allowRestart, withLastLines } from './restarts.js';
import { identifyEngine, servedByLines } from './served-by.js';
import type { Services } from '../support/services.js';
import { manifestOf } from '../submission/template.js';

export interface ServicePhase extends Phase {
  lease: string;
}

const POLL_MS = 25;
const KEEP_PROCESSOR_SECONDS = 30;
const HEALTH_TIMEOUT_SECONDS = 5;
const REFUSED_PROBE_LIMIT = 3;
const NO_WAY_TO_POD =
  'an answer from its pod, which is ready. Check the network policy and kubernetes.reach, and for `proxy` the right to services/proxy';
/** A dying engine drops its connections a moment before it is seen to be gone. */
const DEATH_NOTICE_MS = { here: 2000, elsewhere: 5000 };

/** An engine that has answered, and which start of it that was. */
export interface Running {
  ref: WorkloadRef;
  incarnation: string;
}

interface HeldService {
  ref: WorkloadRef;
  /** Is asked before each launch, and not for an engine that is running. */
  manifest: () => Promise<Manifest>;
  /** Such as "The engine". */
  what: string;
  stage: Stage;
  /** What was found out about it when it last started. */
  known: ServedByStart | null | undefined;
  warn: (key: string, message: string) => Promise<void>;
}

/** Holds and runs the submission's own service, and keeps in the record what that runs on. */
export async function bringUp(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<ServedByStart> {
  const { phases } = services.records;
  const ref = { name: submission.service_name, lease: at.lease };
  await phases.hold(at, { kind: 'service', ...ref });
  // A restored record may name the service that it had before it last slept.
  for (const earlier of await services.records.holds.find({ kind: 'service', name: ref.name }))
    if (earlier.lease !== at.lease) await removeHeld(services, earlier);
  if ((await services.runtime.observe(ref)).state === 'absent')
    await removeStale(services, ref, () => phases.current(at));
  const warn = async (key: string, message: string): Promise<void> => {
    // A repair that goes on for ever logs each cause once, and not each start.
    if (attempt.details.retries === 0) await phases.log(at, warning('engine', key, message));
  };
  const manifest = (): Promise<Manifest> => manifestFor(services, submission, at);
  const service = { ref, manifest, what: 'The engine', stage: 'deploy', warn } as const;
  const engine_start = await runService(services, submission, { ...service, known: submission.engine_start }, attempt);
  if (engine_start !== submission.engine_start)
    await phases.save(at, { engine_start }, servedByLines('engine', engine_start, submission.engine_start));
  return engine_start;
}

/** A local engine is always this version's, and so needs this version's flags. In a cluster the manifest names its image. */
async function manifestFor(services: Services, submission: Submission, at: Phase): Promise<Manifest> {
  const kept = saved(submission, 'manifest');
  const manifest = manifestOf(services, submission);
  // The runtime may have changed while it slept.
  if (!sharesMachine(services.settings) && placeOf(kept) === placeOf(manifest)) return kept;
  if (JSON.stringify(manifest) !== JSON.stringify(kept)) await services.records.phases.save(at, { manifest }, []);
  return manifest;
}

/** Removes what has the name under another lease, as after the database was restored. Returns whether there was any. */
export async function removeStale(
  { runtime }: Services,
  { name, lease }: WorkloadRef,
  refuseIfLate: () => Promise<unknown>,
): Promise<boolean> {
  const stale = (await runtime.list(name)).filter((each) => each.name === name && each.lease !== lease);
  // After the list, so that an attempt that wakes late does not take its successor's service for a stale one.
  await refuseIfLate();
  for (const workload of stale) await runtime.remove(workload);
  return stale.length > 0;
}

/**
 * Starts a service of the submission's model, or re-attaches to it, and waits until it has answered a real request.
 * Returns which start that was. A service that is hopeless, or late, is a refusal with its last lines.
 */
export async function runService(
  services: Services,
  submission: Submission,
  service: HeldService,
  attempt: Attempt,
): Promise<ServedByStart> {
  const { runtime, store } = services;
  const { details } = attempt;
  const timeout = submission.gate.deploy_timeout;
  let began = attempt.seconds() - details.waited_seconds;

  const { ref, manifest, what, known, warn } = service;
  const obstacles = new ObstacleWatch(services, service);
  let last_handled_exit: string | undefined;
  let lastUnready = attempt.seconds();

  for (let probes = 0, refusedProbes = 0; ;) {
    attempt.signal.throwIfAborted();
    const seen = await runtime.observe(ref);
    await obstacles.note(seen);
    // A cluster starts a container again by itself, and shows its end until then.
    if (seen.state === 'exited' && seen.incarnation !== last_handled_exit) {
      last_handled_exit = seen.incarnation;
      const words = await allowRestart(runtime, ref, what, seen, details);
      await warn(`restart:${seen.incarnation}`, `${what} ${seen.how}. Starting it again.`);
      await obstacles.show(`another start, since it ${seen.how}. ${words}`.trim());
    }
    if (seen.state === 'absent' || seen.state === 'exited') {
      // An artifact in a bucket is checked as it is fetched. Reading one in place is not the engine's time.
      const checkBegan = attempt.seconds();
      const { artifact } = saved(submission, 'inspected');
      if (!store.readModel) await attempt.allow(READ_WEIGHTS_SECONDS, checkArtifact(store, artifact, attempt.signal));
      began += attempt.seconds() - checkBegan;
      await runtime.ensure(ref, await manifest());
    }
    // Its node was found, or its image has come. A crash stays on show through the next try.
    if (seen.state === 'waiting' && !seen.obstacle && last_handled_exit === undefined) await obstacles.show(undefined);

    try {
      if (seen.state === 'running' && (await answers(services, submission, ref, ++probes, attempt))) {
        const { incarnation } = seen;
        const start =
          known?.incarnation === incarnation
            ? known
            : await identifyEngine(services, submission, { ref, incarnation }, attempt);
        details.waited_seconds = 0;
        await obstacles.show(seen.obstacle?.waits_for);
        return start;
      }
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      if (!error.unavailable && ++refusedProbes === REFUSED_PROBE_LIMIT) {
        throw await withLastLines(runtime, ref, `The model loaded but cannot reply: ${error.message}.`);
      }
    }
    if (seen.state !== 'running' || !seen.ready) lastUnready = attempt.seconds();
    if (attempt.seconds() - lastUnready > HEALTH_TIMEOUT_SECONDS) await obstacles.show(NO_WAY_TO_POD);
    details.waited_seconds = attempt.seconds() - began;
    if (details.waited_seconds > timeout) {
      const late = `${what} was not ready within ${timeout} s (deploy.timeout).`;
      throw obstacles.lastWord ? new Refusal(`${late} ${obstacles.lastWord}`) : await withLastLines(runtime, ref, late);
    }
    await attempt.sleep(seen.state === 'waiting' && seen.obstacle ? 10 * POLL_MS : POLL_MS);
  }
}

/** For work beside a deployed model. Only the model's own workflow starts its engine, so this asks it to and waits. */
export async function untilServing(services: Services, submission: Submission, attempt: Attempt): Promise<Running> {
  const { records, temporal } = services;
  const { id, gate } = submission;
  const began = attempt.seconds();
  const first = await records.sleepers.standingOf(id);
  for (let hasAsked = false; ;) {
    const { sleep = null, sleep_reason, sleep_changed_at } = (await records.sleepers.standingOf(id)) ?? {};
    if (sleep === 'crowded_out' && sleep_changed_at !== first?.sleep_changed_at)
      throw new Outage(`${id}: ${sleep_reason}`);
    const running = sleep === null && (await runningEngineOf(services, submission, attempt));
    if (running) return running;
    if (sleep === null) hasAsked ||= await temporal.askFor('repair', id);
    else await temporal.askFor('wake', id);
    // Its repair may need the processor, to convert a damaged artifact again.
    if (attempt.seconds() - began > KEEP_PROCESSOR_SECONDS && (await leaveProcessor(services, attempt.workflowId))) {
      throw new Outage(`The engine of ${id} is not ready yet`, { retryAfterSeconds: KEEP_PROCESSOR_SECONDS });
    }
    if (attempt.seconds() - began > gate.deploy_timeout) throw new Outage(`The engine of ${id} is not ready`);
    await attempt.sleep(10 * POLL_MS);
  }
}

async function runningEngineOf(
  services: Services,
  submission: Submission,
  attempt: Attempt,
): Promise<Running | undefined> {
  const { records, runtime } = services;
  const { id, service_name: name } = submission;
  const [service] = await records.holds.find({ kind: 'service', name });
  if (!service) throw new Outage(`${id} has no service`);
  const ref = { name, lease: service.lease };
  const seen = await runtime.observe(ref);
  const endpoint = await runtime.endpoint(ref);
  if (seen.state !== 'running' || !endpoint) return undefined;
  return (await isLoaded(services, submission, endpoint, attempt)) ? { ref, incarnation: seen.incarnation } : undefined;
}

/** With `suspected`, after a request has failed, it gives a dying engine time to be seen dead. */
export async function hasRestarted(
  { runtime, settings }: Services,
  { ref, incarnation }: Running,
  suspected: boolean,
  attempt: Attempt,
): Promise<boolean> {
  for (let waited = 0; ; waited += POLL_MS) {
    const seen = await runtime.observe(ref);
    if (seen.state !== 'running' || seen.incarnation !== incarnation) return true;
    if (!suspected || waited >= DEATH_NOTICE_MS[sharesMachine(settings) ? 'here' : 'elsewhere']) return false;
    await attempt.sleep(POLL_MS);
  }
}

export function servedModel(submission: Submission, { lease }: ServicePhase): ServedModel {
  return { ...saved(submission, 'inspected'), service: { name: submission.service_name, lease } };
}

export async function isLoaded(
  { engines }: Services,
  submission: Submission,
  endpoint: Endpoint,
  attempt: Attempt,
  seconds = HEALTH_TIMEOUT_SECONDS,
): Promise<boolean> {
  const engine = engines[submission.engine];
  return (await attempt.within(seconds, (signal) => engine.isLoaded(endpoint, signal))) ?? false;
}

async function answers(
  services: Services,
  submission: Submission,
  ref: WorkloadRef,
  probes: number,
  attempt: Attempt,
): Promise<boolean> {
  const engine = services.engines[submission.engine];
  const endpoint = await services.runtime.endpoint(ref);
  if (!endpoint) return false;
  const { generation_params, model } = saved(submission, 'inspected');
  const params = { ...generation_params, max_output_tokens: 1 };
  // A Service drops what is sent just before it has its pod, and TCP would take a second to try again.
  const seconds = Math.min(0.1 * probes, HEALTH_TIMEOUT_SECONDS);
  if (!(await isLoaded(services, submission, endpoint, attempt, seconds))) return false;

  const timeoutSeconds = Math.min(submission.gate.deploy_timeout, 60);
  const answer = await attempt.within<unknown>(timeoutSeconds, async (signal) => {
    const prompt = await engine.tokenize(endpoint, 'Hello', true, signal);
    if (model.scoring) return engine[model.scoring.embedding ? 'embed' : 'pool'](endpoint, [prompt], signal);
    return engine.complete(endpoint, { prompt, params, prompt_cache: false }, signal);
  });
  return answer !== undefined;
}

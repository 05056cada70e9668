import { describeHardware } from '../../adapters/system/hardware.js';
import { Refusal } from '../../domain/support/errors.js';
import { containerMemory } from '../../domain/capacity/hardware.js';
import { checkLengths } from '../../domain/latency/rounds.js';
import type { Hardware } from '../../domain/profile/record.js';
import type { MeasurementRef } from '../../domain/submission/run.js';
import { areAlike, type ServedByStart } from '../../domain/workload/served-by.js';
import { saved, type Inspected, type Submission } from '../../domain/submission/stored.js';
import { measurementName } from '../../domain/support/temporal-names.js';
import type { Attempt } from '../support/attempt.js';
import { claimForMeasurement, measurementHold } from '../capacity/claims.js';
import { giveWay } from '../capacity/give-way.js';
import { info, warning } from '../support/log-lines.js';
import { submissionOf } from '../measurement/lifecycle.js';
import { identifyEngine, servedByLines } from '../workload/served-by.js';
import { removeStale, runService, untilServing, type Running } from '../workload/service.js';
import type { Services } from '../support/services.js';
import { manifestOf } from '../submission/template.js';

export type Profiling = MeasurementRef<'profile'>;

export async function removeStaleProfiler(services: Services, at: Profiling): Promise<void> {
  const { records } = services;
  const name = profilerName(await submissionOf(services, at));
  const wasThere = await removeStale(services, { name, lease: at.lease }, () => records.measurements.current(at));
  const said = wasThere ? `Removed a stale ${name}` : `There is no stale ${name}`;
  await records.measurements.log(at, info('profile', 'stale', said));
}

/** Waits for a slot for the profiler's own service, or settles on the serving copy. Returns the levels saved so far. */
export async function placeProfile(
  services: Services,
  at: Profiling,
  attempt: Attempt,
): Promise<{ isolated: boolean; levels: number }> {
  const { measurements, holds } = services.records;
  const { settings, findings } = await measurements.current(at);
  const submission = await submissionOf(services, at);
  let isolated = settings.isolated;
  const lines = isolated ? [] : [info('profile', 'placed', 'Measuring the serving copy (profile.isolated)')];
  if (isolated) {
    try {
      const inspected = copyOf(services, submission);
      await claimForMeasurement(services, at, { ...submission, inspected }, null, attempt);
      await refuseIfGpusAreShort(services, submission, inspected);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await holds.release(measurementHold(at, 'slot'));
      isolated = false;
      const why = `Measuring the serving copy, because a second one cannot fit. ${error.message}`;
      lines.push(warning('profile', 'placed', why));
    }
  }
  const hardware = await hardwareUnder(services, submission, isolated);
  // A first level in which every request failed would end a resumed sweep at once.
  const levels = findings.levels.some(({ latency_mean }) => latency_mean !== null) ? findings.levels : [];
  await measurements.save(at, { isolated, hardware, levels, progress: undefined }, lines);
  return { isolated, levels: levels.length };
}

/** Capacity counts the host's memory too, but a copy that ran there would say nothing of the one that serves. */
async function refuseIfGpusAreShort(
  { engines, machine }: Services,
  { engine, gate }: Submission,
  { memory }: Inspected,
): Promise<void> {
  const why = machine && (await engines[engine].whyNoGpuRoom?.(memory, gate.hardware, machine));
  if (why) throw new Refusal(why);
}

export async function templateProfiler(services: Services, at: Profiling): Promise<void> {
  const submission = await submissionOf(services, at);
  const own = { id: measurementName(at), service_name: profilerName(submission), replicas: 1 };
  // Its prompts never come again, so keeping them would only cost time.
  const inspected = copyOf(services, submission);
  const uncached = { ...inspected, memory: { ...inspected.memory, prompt_cache: 0 } };
  const manifest = manifestOf(services, { ...submission, ...own, inspected: uncached });
  await services.records.measurements.save(at, { manifest });
}

export async function deployProfiler(services: Services, at: Profiling, attempt: Attempt): Promise<object> {
  const { measurements } = services.records;
  const submission = await submissionOf(services, at);
  const name = profilerName(submission);
  await giveWay(services, at, attempt);
  await measurements.log(at, info('profile', 'starting', `Starting ${submission.engine} as ${name}`));
  await engineToProfile(services, at, attempt);
  await measurements.log(at, info('profile', 'ready', `${name} has answered a request`));
  return {};
}

/** The engine that a level is measured on. Levels from another build or device are dropped: they make no one curve. */
export async function engineToProfile(services: Services, at: Profiling, attempt: Attempt): Promise<Running> {
  const { measurements } = services.records;
  const submission = await submissionOf(services, at);
  const { isolated } = (await measurements.current(at)).findings;
  const { ref, ...start } = await (isolated ? bringUpProfiler : servingCopy)(services, at, submission, attempt);
  await measurements.edit(at, async ({ measurement: { findings }, emit }) => {
    if (findings.levels.length > 0 && !areAlike(findings.engine_start?.served_by, start.served_by)) {
      findings.levels = [];
      const message = 'The build or the device has changed, so the levels are measured again';
      await emit([warning('profile', `again:${start.incarnation}`, message)]);
    }
    await emit(servedByLines('profile', start, findings.engine_start));
    findings.engine_start = start;
  });
  return { ref, incarnation: start.incarnation };
}

async function servingCopy(
  services: Services,
  at: Profiling,
  submission: Submission,
  attempt: Attempt,
): Promise<Running & ServedByStart> {
  const engine = await untilServing(services, submission, attempt);
  const known = [submission.engine_start, (await services.records.measurements.current(at)).findings.engine_start];
  const start = known.find((each) => each?.incarnation === engine.incarnation);
  return { ...engine, ...(start ?? (await identifyEngine(services, submission, engine, attempt))) };
}

async function bringUpProfiler(
  services: Services,
  at: Profiling,
  submission: Submission,
  attempt: Attempt,
): Promise<Running & ServedByStart> {
  const { measurements } = services.records;
  const { manifest, engine_start: known } = (await measurements.current(at)).findings;
  if (!manifest) throw new Error(`The profile of ${submission.id} lacks its manifest`);
  const ref = { name: profilerName(submission), lease: at.lease };
  await measurements.hold(at, { kind: 'service', ...ref });
  const warn = (key: string, message: string): Promise<void> => measurements.log(at, warning('profile', key, message));
  const start = await runService(
    services,
    submission,
    { ref, manifest: () => Promise.resolve(manifest), what: "The profiler's engine", stage: 'profile', known, warn },
    attempt,
  );
  return { ref, ...start };
}

/** In a cluster, what the class asks for: reading a node would need rights beyond the namespace. */
async function hardwareUnder(services: Services, submission: Submission, isolated: boolean): Promise<Hardware> {
  const { machine, engines } = services;
  if (machine) return describeHardware(await engines[submission.engine].gpus(machine));
  const { hardware } = submission.gate;
  const copies = isolated ? 1 : submission.replicas;
  return {
    processor: `the class ${hardware.name}`,
    cores: hardware.cpu * copies,
    memory: containerMemory(hardware, saved(submission, 'inspected').memory) * copies,
    gpu_counts: hardware.gpus > 0 ? { [hardware.gpu_type ?? hardware.gpu_resource]: hardware.gpus * copies } : {},
  };
}

/** A profiler needs room only for the fixed lengths. An engine's speed follows the tokens that it holds, not its room. */
function copyOf({ engines }: Services, submission: Submission): Inspected {
  const { lengths, ...inspected } = saved(submission, 'inspected');
  if (!lengths) return inspected;
  const { context_tokens } = checkLengths(submission.gate.latency_check, inspected);
  return { ...inspected, memory: engines[inspected.engine].memoryNeed(inspected, context_tokens * inspected.slots) };
}

function profilerName({ service_name }: Submission): string {
  return `${service_name}-profiler`;
}

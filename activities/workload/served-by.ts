import { EngineError, type Engine, type Machine } from '../../adapters/engine/engine.js';
import { processorName } from '../../adapters/system/hardware.js';
import type { NewEvent } from '../../domain/submission/events.js';
import { areAlike, deviceText, servedByText, type ServedByStart } from '../../domain/workload/served-by.js';
import type { Stage } from '../../domain/submission/status.js';
import type { Submission } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import { info, warning } from '../support/log-lines.js';
import type { Running } from './service.js';
import type { Services } from '../support/services.js';

const LOG_LINES = 2000;
const ANSWER_SECONDS = 30;

/** Asks a running engine which build it is, and reads in its log which devices it took. */
export async function identifyEngine(
  services: Services,
  submission: Submission,
  { ref, incarnation }: Running,
  attempt: Attempt,
): Promise<ServedByStart> {
  const { runtime, engines, machine } = services;
  const {
    engine: name,
    gate: { hardware },
  } = submission;
  const engine = engines[name];
  const endpoint = await runtime.endpoint(ref);
  const build = endpoint && (await attempt.within(ANSWER_SECONDS, (signal) => engine.build(endpoint, signal)));
  if (build === undefined) throw new EngineError('the engine did not say which build it is', true);
  const devices = engine.devicesIn?.((await runtime.logs(ref, { last: LOG_LINES })).map(({ text }) => text));
  const earlier = submission.engine_start?.served_by;
  // A cluster starts pods by itself, and by the time that anyone looks, a busy one's log has moved on.
  if (!devices && !machine && earlier?.build === build) return { incarnation, served_by: earlier };
  const device = devices ? deviceText(devices) : await presumedDevice(engine, hardware.name, machine);
  const warning = (await engine.gpuWarning?.(devices, hardware, machine)) ?? null;
  return { incarnation, served_by: { build, device, warning } };
}

/** What is news since the start `before`. */
export function servedByLines(
  source: Stage | 'engine',
  { incarnation, served_by }: ServedByStart,
  before: ServedByStart | null | undefined,
): NewEvent[] {
  const said = info(source, `served-by:${incarnation}`, `It runs in ${servedByText(served_by)}`);
  const lines = areAlike(before?.served_by, served_by) ? [] : [said];
  return served_by.warning ? [...lines, warning(source, `gpu:${incarnation}`, served_by.warning)] : lines;
}

/** For an engine whose log does not say. */
async function presumedDevice(engine: Engine, hardwareName: string, machine: Machine | undefined): Promise<string> {
  if (!machine) return `the class ${hardwareName}`;
  return (await engine.gpus(machine)).map(({ name }) => name).join(' + ') || processorName();
}

import { EngineError } from '../../adapters/engine/engine.js';
import { processorName } from '../../adapters/system/hardware.js';
import type { LocalEngine } from '../../adapters/tools/llama-cpp/engine.js';
import type { NewEvent } from '../../domain/submission/events.js';
import type { HardwareClass } from '../../domain/capacity/hardware.js';
import {
  areAlike,
  deviceText,
  servedByText,
  type Devices,
  type ServedBy,
  type ServedByStart,
} from '../../domain/workload/served-by.js';
import type { Stage } from '../../domain/submission/status.js';
import type { Submission } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import { info, warning } from '../support/log-lines.js';
import type { Running } from './service.js';
import type { Services } from '../support/services.js';

const LOG_LINES = 2000;
const ANSWER_SECONDS = 30;
const CHOOSES_PROCESSOR = /(^| )((-dev|--device) none|(-ngl|--(n-)?gpu-layers) 0)( |$)/;

/** Asks a running engine which build it is, and reads in its log which devices it took. */
export async function identifyEngine(
  services: Services,
  submission: Submission,
  { ref, incarnation }: Running,
  attempt: Attempt,
): Promise<ServedByStart> {
  const { runtime, engines, settings } = services;
  const {
    engine: name,
    gate: { hardware },
  } = submission;
  const engine = engines[name];
  const endpoint = await runtime.endpoint(ref);
  const build = endpoint && (await attempt.within(ANSWER_SECONDS, (signal) => engine.build(endpoint, signal)));
  if (build === undefined) throw new EngineError('the engine did not say which build it is', true);
  const devices = engine.devicesIn?.((await runtime.logs(ref, { last: LOG_LINES })).map(({ text }) => text));
  const local = settings.runtime === 'local' ? await services.localEngine() : undefined;
  const earlier = submission.engine_start?.served_by;
  // A cluster starts pods by itself, and by the time that anyone looks, a busy one's log has moved on.
  if (!devices && !local && earlier?.build === build) return { incarnation, served_by: earlier };
  const device = devices ? deviceText(devices) : presumedDevice(submission, local);
  const warning = name === 'llama.cpp' ? gpuWarning(devices, hardware, local) : null;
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
function presumedDevice({ engine, gate }: Submission, local: LocalEngine | undefined): string {
  if (!local) return `the class ${gate.hardware.name}`;
  const gpus = engine === 'llama.cpp' ? local.gpus : local.present.filter(({ cuda }) => cuda);
  return gpus.map(({ name }) => name).join(' + ') || processorName();
}

export function gpuWarning(
  devices: Devices | undefined,
  hardware: HardwareClass,
  local: LocalEngine | undefined,
): ServedBy['warning'] {
  if (CHOOSES_PROCESSOR.test(hardware.args.join(' '))) return null;
  if (!devices) return local?.gpu_fault ?? null;
  const { gpus, layers } = devices;
  const makeRoom = 'Deactivate another model, or choose a smaller quantization or fewer slots.';
  if (gpus.length > 0) {
    if (!layers || layers.on_gpu >= layers.all) return (gpus.join(' + ') === local?.device && local.gpu_fault) || null;
    return `Only ${layers.on_gpu} of its ${layers.all} layers are on the GPU, and the rest run on the processor. ${makeRoom}`;
  }
  if (local?.gpu_fault) return local.gpu_fault;
  if (local?.gpus[0]) return `It runs on the processor: ${local.gpus[0].name} has no room, or has failed. ${makeRoom}`;
  if (hardware.gpus === 0) return null;
  const remedy = local ? 'This machine shows it none' : 'Give the class an image that was built with GPU=cuda13';
  return `The class ${hardware.name} asks for a GPU, and llama.cpp runs on the processor. ${remedy}.`;
}

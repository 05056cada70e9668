import type { HardwareClass } from '../../../domain/capacity/hardware.js';
import type { Devices, ServedBy } from '../../../domain/workload/served-by.js';
import type { LocalEngine } from './local.js';

const CHOOSES_PROCESSOR = /(^| )((-dev|--device) none|(-ngl|--(n-)?gpu-layers) 0)( |$)/;

export function choosesProcessor({ args }: HardwareClass): boolean {
  return CHOOSES_PROCESSOR.test(args.join(' '));
}

/** llama-server does not fail for want of a GPU: it runs on the processor, and only its log tells. */
export function gpuWarning(
  devices: Devices | undefined,
  hardware: HardwareClass,
  local: LocalEngine | undefined,
): ServedBy['warning'] {
  if (choosesProcessor(hardware)) return null;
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
  const remedy = local
    ? 'This machine shows it none'
    : 'Give the class an image that was built with GPU=cuda13 or cuda12';
  return `The class ${hardware.name} asks for a GPU, and llama.cpp runs on the processor. ${remedy}.`;
}

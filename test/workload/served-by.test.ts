import { describe, expect, it } from 'vitest';
import { gpuWarning } from '../../adapters/engine/llama.cpp/gpu-warning.js';
import { devicesIn } from '../../adapters/engine/llama.cpp/log.js';
import { throughputColumn } from '../../cli/profile/view/throughput-column.js';
import { hardwareOf } from '../../domain/capacity/hardware.js';
import { deviceText } from '../../domain/workload/served-by.js';
import { settingsFile } from '../../domain/settings/file.js';

/** In the form that llama.cpp 0.9.0 prints. */
const logWith = (...lines: string[]) =>
  [
    'load_backend: loaded CPU backend from /opt/llama.cpp/libggml-cpu-zen4.so',
    'cmn  common_param:   - CPU     : AMD Ryzen 9 7950X (63000 MiB, 63000 MiB free)',
    'cmn  common_param: system_info: n_threads = 16 (n_threads_batch = 16) / 32 | CPU : SSE3 = 1 |',
    ...lines,
    'load_tensors:   CPU_Mapped model buffer size =    47.81 MiB',
  ].map((line) => `0.00.040.193 I ${line}`);
const using = (device: string) => `llama_prepare_model_devices: using device ${device} (0000:01:00.0) - 22000 MiB free`;
const offloaded = (layers: string) => `load_tensors: offloaded ${layers} layers to GPU`;
const CPU = 'AMD Ryzen 9 7950X (zen4), 16 threads';
const L4 = using('CUDA0 (NVIDIA L4)');

const classOf = (hardware: object) => hardwareOf(settingsFile.parse({ hardware: { gpu: hardware } }));
const withGpu = { gpus: [{ backend: 'CUDA', name: 'NVIDIA L4' }] };

describe("an engine's log", () => {
  it.each([
    [[], CPU],
    [['load_tensors: loading model tensors, this can take a while... (load_mode = mmap)'], `${CPU}, weights mapped`],
    [[L4, offloaded('33/33')], 'NVIDIA L4 (CUDA)'],
    [[L4, using('CUDA1 (NVIDIA L4)'), offloaded('33/33')], 'NVIDIA L4 (CUDA) + NVIDIA L4 (CUDA)'],
    [[using('Vulkan0 (Intel(R) Arc(tm) (DG2))'), offloaded('33/33')], 'Intel(R) Arc(tm) (DG2) (Vulkan)'],
    [[L4, offloaded('20/33')], `NVIDIA L4 (CUDA) for 20 of 33 layers, and ${CPU}`],
    [[L4, offloaded('0/33')], CPU],
  ])('%j names the device', (lines, device) => {
    expect(deviceText(devicesIn(logWith(...lines))!)).toBe(device);
  });

  it('that is too quiet does not pass for one of the processor', () => {
    expect(devicesIn(["0.00.041.078 I srv    load_model: loading model 'model.gguf'"])).toBeUndefined();
  });
});

it.each([
  ['a model that only half fits', [L4, offloaded('20/33')], {}, withGpu, /Only 20 of its 33 layers/],
  ['a GPU that was there, and went unused', [], {}, withGpu, /processor: NVIDIA L4 has no room, or has failed/],
  ["the machine's fault", [], {}, { gpus: [], gpu_fault: 'No driver.' }, /No driver/],
  [
    'a class with a GPU, and an image without',
    [],
    { gpus: 1, args: ['-ngl', '99'] },
    undefined,
    /class gpu asks for a GPU.*GPU=cuda13/,
  ],
])('warns of %s', (_, lines, hardware, local, warning) => {
  expect(gpuWarning(devicesIn(logWith(...lines)), classOf(hardware), local)).toMatch(warning);
});

it.each([
  ['a model on its GPU', [L4, offloaded('33/33')], {}, withGpu],
  ['a machine with no GPU', [], {}, { gpus: [] }],
  ['a class that chooses the processor', [], { args: ['--device', 'none'] }, withGpu],
])('does not warn of %s', (_, lines, hardware, local) => {
  expect(gpuWarning(devicesIn(logWith(...lines)), classOf(hardware), local)).toBeNull();
});

it('marks throughputs in a table only if they are from different builds or devices', () => {
  const row = (throughput_3p7s: number | null, profiled_on: string) => ({ throughput_3p7s, profiled_on });
  const alike = [row(2, 'new'), row(3, 'new'), row(null, 'old')];
  expect(alike.map(throughputColumn(alike).cell)).toEqual(['2.00', '3.00', '-']);
  expect(throughputColumn(alike).key).toBe('');

  const unlike = [...alike, row(1, 'old')];
  expect(unlike.map(throughputColumn(unlike).cell)).toEqual(['2.00 a', '3.00 a', '-', '1.00 b']);
  expect(throughputColumn(unlike).key).toMatch(/only within a letter:\n {2}a {2}new\n {2}b {2}old$/);
});

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deviceText } from '../../../domain/workload/served-by.js';
import { gpusIn } from './gpu-room.js';
import { kernelsIn } from './log.js';
import { findGpus, type Gpu } from '../../system/gpus.js';
import { processorName } from '../../system/hardware.js';
import { ensureTools } from '../../tools/index.js';
import { installLinkOf, pathInPrefix, TOOLS } from '../../tools/packages.js';
import { indented, withCacheLock, type ToolOptions } from '../../tools/prefix.js';
import { run } from '../../tools/probe.js';
import { GPU_BACKENDS, LLAMA_CPP, type CudaBuild, type GpuBackend } from '../../tools/llama-cpp/release.js';
import type { UsableGpu } from '../engine.js';
import { NAMES_ITS_DEVICES, threadCount } from './tuning.js';

/** What this machine's llama-server is, and can use. */
export interface LocalEngine {
  build: string;
  /** What a model will run on, if it fits. */
  device: string;
  /** Those of the machine's GPUs that it can use. */
  gpus: UsableGpu[];
  /** Why it cannot use a GPU that the machine has, and what to do. */
  gpu_fault?: string;
  /** Whether it is the build that Slipway was tuned on. */
  isPinned: boolean;
}

const RESTART = 'run "slipway down" and "slipway up"';

/** Installs llama.cpp if need be, and the backend for this machine's GPU, which may have been added since. */
export async function prepareEngine({ env = process.env, onLine = () => {} }: ToolOptions = {}): Promise<LocalEngine> {
  const options = { env, onLine };
  const { llama_server } = await ensureTools(['llama.cpp'], options);
  const present = await findGpus(env);
  const lacking = (): GpuBackend | undefined => lackingBackend(llama_server, present, env);
  if (lacking()) {
    await withCacheLock('llama.cpp', options, async () => {
      const backend = lacking();
      if (backend)
        await (await import('../../tools/llama-cpp/install.js')).addGpuBackend(backend, dirname(llama_server), options);
    }).catch((error: unknown) => onLine(`Could not add ${lacking()?.label} to llama.cpp:\n${indented(error)}`));
  }
  const engine = examineEngine(llama_server, present, env);
  if (engine.gpu_fault) onLine(`WARNING: ${engine.gpu_fault}`);
  return engine;
}

/** Asks the program itself, each time: a driver can break or be mended with no change to it. */
export function examineEngine(server: string, present: Gpu[], env: NodeJS.ProcessEnv): LocalEngine {
  const version = /^version: (.*)$/m.exec(run(server, ['--version'], env).output)?.[1] ?? 'of an unknown version';
  const isPinned = version.includes(LLAMA_CPP.commit);
  const gpus = gpusIn(run(server, ['--list-devices'], env).output).map(({ backend, name, memory }) => ({
    backend,
    name,
    // A full card gives no size, and a model's context must not depend on what else was running.
    memory: memory || present.find((gpu) => gpu.name === name)?.memory,
  }));
  // Built-in graphics do not make up for a card.
  const hasNvidia = gpus.some(({ backend, name }) => backend === 'CUDA' || name.includes('NVIDIA'));
  const idle = present.filter(({ vendor }) => gpus.length === 0 || (vendor === 'NVIDIA' && !hasNvidia));
  const device = deviceText({
    gpus: gpus.map(({ name, backend }) => `${name} (${backend})`),
    processor: processorName(),
    kernels: kernelsIn(backendLog(server, { ...env, ...NAMES_ITS_DEVICES })),
    threads: threadCount(),
  });
  const build = `llama.cpp ${isPinned ? LLAMA_CPP.version : version}`;
  const names = [...new Set(idle.map(({ name }) => name))].join(' and ');
  const fault = `This machine has ${names}, which llama.cpp cannot use, so models run on ${device}.`;
  const gpu_fault = idle.length > 0 ? `${fault} ${whyNoGpu(server, idle, env)}` : undefined;
  return { build, device, gpus, gpu_fault, isPinned };
}

/**
 * What llama-server logs as it loads its backends. It logs from another thread, and on a busy machine exits before that
 * has written anything. So one flag has it load them early, and the next has it wait for that thread.
 */
function backendLog(server: string, env: NodeJS.ProcessEnv): string {
  return run(server, ['--override-tensor', 'none=CPU', '--log-colors', 'off', '--list-devices'], env).output;
}

export function backendFor(gpus: Gpu[]): GpuBackend | undefined {
  if (process.platform !== 'linux' || process.arch !== 'x64' || gpus.length === 0) return undefined;
  const cards = gpus.flatMap(({ cuda }) => cuda ?? []);
  if (cards.length === 0) return GPU_BACKENDS.vulkan;
  const builds = [GPU_BACKENDS.cuda13, GPU_BACKENDS.cuda12];
  return builds.find(({ cuda }) => cards.every((card) => runsOn(cuda, card))) ?? GPU_BACKENDS.vulkan;
}

/** A build that does not run on a card still lists it, and aborts at the first kernel. */
function runsOn({ driver, compiled, ptx }: CudaBuild, card: NonNullable<Gpu['cuda']>): boolean {
  if (compiled.includes(card.capability)) return card.driver >= driver;
  return card.driver >= ptx.driver && card.capability >= ptx.capability;
}

function isOwn(server: string, env: NodeJS.ProcessEnv): boolean {
  return server === pathInPrefix(installLinkOf(TOOLS['llama.cpp'], env), 'llama_server');
}

function lackingBackend(server: string, present: Gpu[], env: NodeJS.ProcessEnv): GpuBackend | undefined {
  const backend = isOwn(server, env) ? backendFor(present) : undefined;
  const files = backend ? [backend.library, ...backend.runtime.files] : [];
  return files.every((file) => existsSync(join(dirname(server), file))) ? undefined : backend;
}

function whyNoGpu(server: string, present: Gpu[], env: NodeJS.ProcessEnv): string {
  if (!isOwn(server, env)) return `${server} finds no GPU. Take it off PATH, and Slipway installs its own.`;
  if (present.some(({ vendor, cuda }) => vendor === 'NVIDIA' && !cuda)) {
    return `NVIDIA's driver does not answer. Mend it until nvidia-smi lists the card, then ${RESTART}.`;
  }
  const backend = backendFor(present);
  if (!backend) return `Slipway has no build for it on this system. Put a llama-server that has on PATH.`;
  if (lackingBackend(server, present, env)) {
    return `Its ${backend.label} backend is not installed. "slipway down" and "slipway up" install it.`;
  }
  if (!backend.cuda && present.some(({ cuda }) => cuda)) {
    const { driver, capability } = GPU_BACKENDS.cuda12.cuda.ptx;
    const needs = `compute capability ${capability} and NVIDIA's driver ${driver} or later`;
    return `Vulkan does not find it, and CUDA needs ${needs}. Update the driver, then ${RESTART}.`;
  }
  // ggml says why a backend does not load only when it is told to load that one.
  const told = { ...env, GGML_BACKEND_PATH: join(dirname(server), backend.library) };
  const cause = /(failed to (load|init)|ggml_vulkan:).*/i.exec(backendLog(server, told))?.[0];
  const advice = `Check the GPU's driver and this user's right to its device, then ${RESTART}.`;
  return `${backend.label} says: ${cause ?? 'there is no device'}. ${advice}`;
}

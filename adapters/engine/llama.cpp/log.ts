import type { Devices } from '../../../domain/workload/served-by.js';

/** What llama-server's log says that it runs on. Undefined unless it was started at a level that says so. */
export function devicesIn(log: string[]): Devices | undefined {
  const all = (pattern: RegExp): string[][] =>
    log.map((line) => pattern.exec(line.replace(/^[\d.]+ [IW] /, ''))?.slice(1)).filter((found) => found !== undefined);
  const first = (pattern: RegExp): string[] => all(pattern)[0] ?? [];
  if (all(/^load_tensors: /).length === 0) return undefined;

  const [onGpu = '0', layers = '0'] = first(/^load_tensors: offloaded (\d+)\/(\d+) layers to GPU/);
  const gpus = all(/^\w+: using device ([A-Za-z]+)\d* \((.*)\) \([^()]*\) - /).map(([api, name]) => `${name} (${api})`);
  return {
    gpus: onGpu === '0' ? [] : gpus,
    layers: { on_gpu: Number(onGpu), all: Number(layers) },
    processor: first(/^(?:cmn +common_param: )? +- CPU +: (.*?) *\(\d+ MiB/)[0],
    isMapped: all(/^load_tensors: .*\(load_mode = mmap/).length > 0,
    kernels: kernelsIn(log.join('\n')),
    threads: Number(first(/^(?:cmn +common_param: )?system_info: n_threads = (\d+)/)[0]) || undefined,
  };
}

/** Which of its libraries for the processor ggml chose. */
export function kernelsIn(output: string): string | undefined {
  return /load_backend: loaded CPU backend from .*libggml-cpu-([\w.]+)\.so/.exec(output)?.[1];
}

import { z } from 'zod';

/** What ran a model. Latencies and throughputs compare only where both the build and the device are the same. */
export const servedBy = z.object({
  build: z.string().nullable().describe('Such as "llama.cpp 0.9.0". null if the engine did not say'),
  device: z.string().describe('Such as "NVIDIA L4 (CUDA)" or "AMD EPYC (haswell), 8 threads"'),
  warning: z.string().nullable().describe('Why a GPU that it should have used is idle, or holds only part of it'),
});
export type ServedBy = z.output<typeof servedBy>;

/** With the start of the engine that it describes. Only a log that is still young says which devices are in use. */
export interface ServedByStart {
  incarnation: string;
  served_by: ServedBy;
}

/** What an engine has taken. */
export interface Devices {
  gpus: string[];
  layers?: { on_gpu: number; all: number };
  processor?: string;
  /** The family of processors that its kernels were built for. */
  kernels?: string;
  threads?: number;
  /** Whether the weights are a mapped file, which is slower for a processor than huge pages. */
  isMapped?: boolean;
}

export function deviceText({ gpus, layers, processor = 'a processor', kernels, threads, isMapped }: Devices): string {
  const count = threads === undefined ? '' : `, ${threads} ${threads === 1 ? 'thread' : 'threads'}`;
  const cpu = `${processor}${kernels ? ` (${kernels})` : ''}${count}${isMapped ? ', weights mapped' : ''}`;
  if (gpus.length === 0) return cpu;
  const cards = gpus.join(' + ');
  const isSplit = layers && layers.on_gpu < layers.all;
  return isSplit ? `${cards} for ${layers.on_gpu} of ${layers.all} layers, and ${cpu}` : cards;
}

export function servedByText({ build, device }: Pick<ServedBy, 'build' | 'device'>): string {
  return `${build ?? 'an unrecorded build'} on ${device}`;
}

export function areAlike(one: ServedBy | null | undefined, other: ServedBy | null | undefined): boolean {
  return one?.build === other?.build && one?.device === other?.device;
}

export interface Profiled {
  throughput_3p7s: number | null;
  profiled_on: string | null;
}

/** A letter for each build and device that the rows were profiled on. None if all of their throughputs compare. */
export function setupLetters(rows: Profiled[]): Map<string, string> {
  const setups = new Set(rows.flatMap((row) => (row.throughput_3p7s === null ? [] : (row.profiled_on ?? []))));
  const letter = (index: number): string => (index < 26 ? String.fromCharCode(97 + index) : String(index + 1));
  return new Map(setups.size > 1 ? [...setups].map((setup, index) => [setup, letter(index)]) : []);
}

import { ok } from 'node:assert';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gguf, GGMLQuantizationType } from '@huggingface/gguf';
import { ensureTools } from '../../adapters/tools/index.js';
import { bytesOf, type TensorType } from '../../domain/checkpoint/tensor-types.js';
import { encoderOn } from '../../jobs/convert/kernels/encode.js';
import { loadGgml } from '../../jobs/convert/kernels/ggml.js';
import { compileVectorKernels, sharedMemoryOf, vectorKernelsOn } from '../../jobs/convert/kernels/vector.js';
import { K_TYPES } from '../../jobs/convert/kernels/wasm/layout.js';
import { repeat, type Figure } from '../figures.js';

const SAMPLE_WEIGHTS = 2 ** 15;

function cpuSecondsOf(work: () => unknown): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

/** The first weights of each matrix in a GGUF file. */
async function samplesOf(path: string): Promise<{ name: string; type: TensorType; bytes: Buffer }[]> {
  const { tensorInfos, tensorDataOffset } = await gguf(path, { allowLocalFile: true });
  const matrices = tensorInfos.filter(({ dtype }) => dtype !== GGMLQuantizationType.F32);
  return repeat(matrices.length, async (index) => {
    const { name, dtype, offset } = matrices[index]!;
    const type = GGMLQuantizationType[dtype] as TensorType;
    const start = Number(tensorDataOffset + offset);
    const end = start + bytesOf(type, SAMPLE_WEIGHTS) - 1;
    return { name, type, bytes: await buffer(createReadStream(path, { start, end })) };
  });
}

/** Holds a quantized file to ggml's bytes for the same model in BF16, and times each K kernel on one thread. */
export async function* againstGgml(unquantized: string, quantized: string): AsyncGenerator<Figure> {
  const ggml = loadGgml((await ensureTools(['llama.cpp'])).ggml_library);
  const sources = await samplesOf(unquantized);
  const weights = Buffer.concat(sources.map(({ bytes }) => bytes));
  const count = weights.length / 2;
  const floats = Buffer.alloc(4 * count);
  const result = Buffer.alloc(2 * count);
  const withGgml = (type: TensorType, bf16: Buffer): Buffer => {
    ggml.widen('BF16', bf16, floats, bf16.length / 2);
    ggml.quantize(type, floats, result, bf16.length / 2);
    return result.subarray(0, bytesOf(type, bf16.length / 2));
  };
  // Elsewhere ggml's compiler fuses multiplications with additions, which round differently.
  const check = (ours: Buffer, theirs: Buffer, what: string): void =>
    ok(process.arch !== 'x64' || ours.equals(theirs), `${what} does not have ggml's bytes.`);

  for (const [index, { name, type, bytes }] of (await samplesOf(quantized)).entries())
    check(bytes, withGgml(type, sources[index]!.bytes), name);

  const memory = sharedMemoryOf(8 * count);
  const encode = encoderOn(memory, vectorKernelsOn(await compileVectorKernels(K_TYPES), memory), ggml);
  const to = 4 * count;
  weights.copy(Buffer.from(memory.buffer));
  for (const type of K_TYPES) {
    const withOurs = (): unknown => encode({ dtype: 'BF16', type, count, from: 0, to });
    withOurs();
    const runs = Array.from({ length: 3 }, () => ({
      ours: cpuSecondsOf(withOurs),
      theirs: cpuSecondsOf(() => withGgml(type, weights)),
    }));
    check(Buffer.from(memory.buffer, to, bytesOf(type, count)), result.subarray(0, bytesOf(type, count)), type);
    const samples = runs.map(({ ours, theirs }) => theirs / ours);
    yield { name: `the ${type} kernel against ggml's`, samples, unit: 'times', atLeast: 3 };
    const rates = runs.map(({ ours }) => count / 1e6 / ours);
    yield { name: '  its weights a second', samples: rates, unit: 'million', moreIsBetter: true };
  }
}

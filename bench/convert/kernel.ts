import { ensureTools } from '../../adapters/tools/index.js';
import { loadGgml } from '../../jobs/convert/kernels/ggml.js';
import { compileVectorKernels, sharedMemoryOf, vectorKernelsOn } from '../../jobs/convert/kernels/vector.js';
import { repeat, secondsOf, type Figure } from '../figures.js';

const WEIGHTS = 2 ** 20;
const PASSES = 100;

/** BF16 to Q8_0 on one thread. */
export async function* kernel(): AsyncGenerator<Figure> {
  const ggml = loadGgml((await ensureTools(['llama.cpp'])).ggml_library);
  const memory = sharedMemoryOf(4 * WEIGHTS);
  const vector = vectorKernelsOn(await compileVectorKernels(), memory);
  const floats = Float32Array.from({ length: WEIGHTS }, (_, i) => Math.sin(i) / 50);
  new Uint16Array(memory.buffer).set(new Uint32Array(floats.buffer).map((bits) => bits >>> 16));
  const bytes = new Uint8Array(memory.buffer);
  const widened = new Uint8Array(floats.buffer);

  const rate = async (pass: () => unknown): Promise<number> =>
    (PASSES * WEIGHTS) / 1e6 / (await secondsOf(() => Array.from({ length: PASSES }, pass)));
  const runs = await repeat(3, async () => ({
    ours: await rate(() => vector.Q8_0_BF16(0, 2 * WEIGHTS, 2 * WEIGHTS)),
    theirs: await rate(() => {
      ggml.widen('BF16', bytes, widened, WEIGHTS);
      ggml.quantize('Q8_0', widened, bytes.subarray(2 * WEIGHTS), WEIGHTS);
    }),
  }));
  const samples = runs.map(({ ours, theirs }) => ours / theirs);
  yield { name: "the Q8_0 kernel against ggml's", samples, unit: 'times', atLeast: 2 };
  yield { name: '  its weights a second', samples: runs.map(({ ours }) => ours), unit: 'million', moreIsBetter: true };
}

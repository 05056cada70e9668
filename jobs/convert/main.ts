import { z } from 'zod';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { withModel } from '../../adapters/source/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { messageOf, Outage, Refusal } from '../../domain/errors.js';
import type { ConvertSpec, JobLine } from '../../domain/job.js';
import { QUANTIZATIONS } from '../../domain/quantization.js';
import { convertModel } from './convert.js';

const convertSpec = z.object({
  source: z.object({
    ref: z.discriminatedUnion('type', [
      z.object({ type: z.literal('hub'), repo: z.string(), revision: z.string().optional() }),
      z.object({ type: z.literal('disk'), path: z.string() }),
    ]),
    revision: z.string(),
    stamp: z.string().optional(),
  }),
  quantization: z.enum(QUANTIZATIONS),
  artifact: z.string(),
  store: z.string(),
  ggml_library: z.string(),
});

function print(line: JobLine): void {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

function parseSpec(text = ''): ConvertSpec {
  try {
    return convertSpec.parse(JSON.parse(text));
  } catch (error) {
    const fault = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new Refusal(`The convert job takes one argument, its spec in JSON. ${fault}`);
  }
}

async function run(spec: ConvertSpec): Promise<void> {
  const store = createStore(spec.store);
  if (await store.manifest(spec.artifact)) return;
  await withModel(spec.source, spec.quantization, sourceOptionsFrom(process.env), async (model) => {
    if (model.inspection.artifact !== spec.artifact) {
      throw new Refusal(`${model.source.label} was inspected by another version of Slipway. Submit it again.`);
    }
    await convertModel(model, { store, ggmlLibrary: () => Promise.resolve(spec.ggml_library), onLine: print });
  });
}

// The job outlives whoever reads its lines.
process.stdout.on('error', () => undefined);
try {
  await run(parseSpec(process.argv[2]));
  print({ type: 'done' });
} catch (error) {
  const retryable = error instanceof Outage;
  print({
    type: 'error',
    message: messageOf(error),
    retryable,
    retry_after: retryable ? error.retryAfterSeconds : undefined,
  });
  process.exitCode = 1;
}

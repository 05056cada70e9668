import { rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { DiskSource } from '../../../adapters/source/disk.js';
import type { OpenModel } from '../../../application/checkpoint/inspect.js';
import { ensureTools, type PythonTools } from '../../../adapters/tools/index.js';
import { errorLineIn, runTool } from '../../../adapters/tools/run.js';
import { Defect } from '../../../domain/checkpoint/defect.js';
import { wholeCopy } from '../../../domain/checkpoint/gguf-pieces.js';
import { WRAPPER_ANYWHERE, WRAPPER_IN_FRONT } from '../../../domain/checkpoint/wrappers.js';
import type { FallbackPlan } from '../../../domain/checkpoint/fallback/plan.js';
import type { ArtifactManifest } from '../../../domain/artifact/manifest.js';
import { watchGrowth, withScratch } from '../scratch.js';
import { streamCopy, type Destination } from '../stream.js';
import { refuseChanged, stage } from './stage.js';

type Log = (message: string) => void;

const DRIVER = join(import.meta.dirname, 'driver.py');
const STAGED = 'checkpoint';
const UNQUANTIZED = 'unquantized.gguf';
const QUANTIZED = 'model.gguf';
const MAX_WARNINGS = 10;
const PYTHON_ENV = { HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1', NO_LOCAL_GGUF: '1', TQDM_DISABLE: '1' };

/** Makes the artifact with llama.cpp's Python converter and llama-quantize, by way of a scratch folder. */
export async function convertWithLlamaCpp(
  model: OpenModel,
  plan: FallbackPlan,
  destination: Destination,
): Promise<ArtifactManifest> {
  const { onLine } = destination;
  const log: Log = (message) => onLine({ type: 'log', message });
  const { quantization } = model.inspection.model;
  if (plan.ignoresCode) log("The repo's own code is not run: llama.cpp's version of this architecture stands for it");
  const tools = await ensureTools(['llama.cpp', 'python-converter'], { onLine: log });

  return withScratch(model.inspection.scratch_bytes, async (folder) => {
    log('Gathering the weights, config and tokenizer');
    await stage(model, plan, join(folder, STAGED), onLine);
    log('Running convert_hf_to_gguf.py');
    await watchGrowth(join(folder, UNQUANTIZED), plan.unquantizedBytes, onLine, runConverter(tools, plan, folder, log));
    await refuseChanged(model, plan);
    await rm(join(folder, STAGED), { recursive: true });

    // Also for bf16 and f16, since it is what finds NaN and infinite weights.
    log(`Running llama-quantize for ${quantization}`);
    const file = join(folder, QUANTIZED);
    await watchGrowth(file, plan.artifactBytes, onLine, runQuantizer(tools.llama_quantize, quantization, folder));
    await rm(join(folder, UNQUANTIZED));

    const source = await DiskSource.at(file, { endpoint: '' });
    const copy = wholeCopy(basename(file), (await stat(file)).size);
    return streamCopy(model, { ...copy, source, madeAgain: true }, destination);
  });
}

async function runConverter(tools: PythonTools, plan: FallbackPlan, folder: string, log: Log): Promise<void> {
  const mends = { wrappers: [WRAPPER_ANYWHERE, WRAPPER_IN_FRONT], adds_space: plan.addsSpace };
  const python = ['-I', '-X', 'utf8', DRIVER, JSON.stringify(mends), tools.convert_script];
  const warnings = new Set<string>();
  const onLine = (line: string): void => {
    if (!/^warning: \w/.test(line) || warnings.has(line) || warnings.size >= MAX_WARNINGS) return;
    warnings.add(line);
    log(line.slice(0, 300));
  };
  const args = [...python, STAGED, '--outtype', plan.unquantized, '--outfile', UNQUANTIZED];
  const { ok, lines } = await runTool(tools.python, args, { folder, env: PYTHON_ENV, onLine });
  if (ok) return;
  const last = lines.findLast((line) => line.startsWith('failure: ')) ?? lines.at(-1) ?? 'it printed nothing';
  const cause = last.replace(/^(failure|warning): (Error: )?|\.$/g, '').replaceAll(`${STAGED}/`, '');
  const advice = cause.includes('vocab.json and merges.txt')
    ? 'Load the tokenizer with AutoTokenizer, and save_pretrained it beside the weights.'
    : 'Check that the config and tokenizer files are those of the base model. If a newer llama.cpp converts it, submit the .gguf file.';
  throw new Defect(`llama.cpp's converter stopped: ${cause}. ${advice}`);
}

async function runQuantizer(program: string, quantization: string, folder: string): Promise<void> {
  const { ok, lines } = await runTool(program, [UNQUANTIZED, QUANTIZED, quantization], { folder });
  if (ok) return;
  const tensor = /tensor '(.+)' has invalid data/.exec(lines.join('\n'))?.[1];
  if (tensor) throw new Defect(`the tensor ${tensor} has a NaN or infinite weight. Submit an earlier checkpoint.`);
  throw new Defect(`llama-quantize stopped: ${errorLineIn(lines)}. Try another quantization.`);
}

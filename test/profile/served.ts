import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { createEngines } from '../../adapters/engine/index.js';
import { LocalRuntime } from '../../adapters/runtime/local/index.js';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { withModel } from '../../application/checkpoint/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { resolveFormatter } from '../../domain/inference/formatter.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import { jobLine, type JobLine } from '../../domain/artifact/convert-job.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import { profileLevel } from '../../domain/profile/record.js';
import { settingsFile } from '../../domain/settings/file.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { until } from '../support/until.js';

interface ServeOptions {
  /** What runs in place of llama-server, given its path. It gets llama-server's arguments. */
  command?: (llamaServer: string) => string[];
  contextTokens?: number;
  threads?: number;
  /** Of the service, where a home has several. */
  name?: string;
  quantization?: 'q8_0' | 'f16';
}

/** Converts a folder, or a repo of the Hub, and serves it from `home` as a deployment would, with no stack. */
export async function serveCheckpoint(home: string, from: string | { repo: string }, options: ServeOptions = {}) {
  const {
    command = (server) => [server],
    contextTokens = 512,
    threads,
    name = 'measured',
    quantization = 'q8_0',
  } = options;
  const tools = await ensureTools(['llama.cpp']);
  const storeUri = pathToFileURL(join(home, 'store')).href;
  const store = createStore(storeUri);
  const ggmlLibrary = () => Promise.resolve(tools.ggml_library);
  const [ref, source] =
    typeof from === 'string'
      ? [{ type: 'disk', path: from } as const, { endpoint: 'http://127.0.0.1:0' }]
      : [{ type: 'hub', ...from } as const, sourceOptionsFrom(process.env)];
  const { artifact, model, converter } = await withModel({ ref }, quantization, source, async (open) => {
    await convertModel(open, { store, ggmlLibrary, onLine: () => undefined });
    return open.inspection;
  });

  const commandOf = () => Promise.resolve(command(tools.llama_server));
  const runtime = new LocalRuntime({ home, env: process.env, commandOf });
  const engines = await createEngines();
  const engine = engines['llama.cpp'];
  const service = { name, lease: artifact };
  const spec = engine.serviceSpec({
    name: service.name,
    owner: artifact,
    artifact_uri: store.uri(artifact),
    context_tokens: contextTokens,
    slots: settingsFile.parse({}).engine.slots,
    threads,
    pooling: model.scoring?.pooling,
    text_rules: model.text_rules,
  });
  const stop = () => runtime.remove(service);
  await runtime.ensure(service, runtime.render(spec));
  await until('the engine has loaded', async () => {
    const endpoint = await runtime.endpoint(service);
    return endpoint && (await engine.isLoaded(endpoint));
  }).catch((error: unknown) => stop().then(() => Promise.reject(error as Error)));

  const context = { tokens: contextTokens, limitedBy: 'the context' };
  const served = {
    engine: 'llama.cpp' as const,
    service,
    slots: settingsFile.parse({}).engine.slots,
    artifact,
    converter,
    model: { ...model, chat_template: null },
    formatter: resolveFormatter(undefined, model.chat_template !== null),
    generation_params: resolveGenerationParams({}, context, { scores: model.scoring !== null }),
  };
  return { model, where: { home, store: storeUri, served }, serving: { runtime, engines, store }, stop };
}

/** Runs the built job, whose path is `main`, to its end. */
export async function runLoadJob(main: string, spec: LoadSpec) {
  const child = spawn(process.execPath, [main, JSON.stringify(spec)], { stdio: ['ignore', 'pipe', 'inherit'] });
  const lines: JobLine[] = [];
  createInterface(child.stdout).on('line', (line) => lines.push(jobLine.parse(JSON.parse(line))));
  await once(child, 'close');
  const result = lines.find((line) => line.type === 'result');
  if (!result) throw new Error(`The load job gave no result: ${JSON.stringify(lines.at(-1))}`);
  return { lines, level: profileLevel.parse(result.result) };
}

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import LlamaServer from '../adapters/engine/llama.cpp/index.js';
import { sourceOptionsFrom } from '../adapters/source/index.js';
import { inspectSource } from '../application/checkpoint/inspect.js';
import { freePort } from '../adapters/system/ports.js';
import { ensureTools } from '../adapters/tools/index.js';
import type { ConvertSpec } from '../domain/artifact/convert-job.js';
import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../domain/artifact/manifest.js';
import { settingsFile } from '../domain/settings/file.js';
import { AWKWARD_TEXTS } from '../inference/checkpoint/awkward-texts.js';
import { tokenizeAsCheckpoint } from '../inference/checkpoint/reference-tokenizer.js';
import { secondsOf } from './figures.js';
import { isHealthy, poll, type BenchStack } from './stack.js';

const JOB = fileURLToPath(new URL('../jobs/convert/main.js', import.meta.url));

/** Seconds to inspect, convert and load a model and run its own tokenizer, with nothing round it: no Temporal, no records and no runtime. */
export async function bareWork({ env, root }: BenchStack, repo: string): Promise<number> {
  const { ggml_library, llama_server } = await ensureTools(['llama.cpp'], { env });
  const store = join(root, 'bare');
  const port = await freePort('127.0.0.1');
  let stop = (): Promise<unknown> => Promise.resolve();

  const seconds = await secondsOf(async () => {
    const { source, artifact, model } = await inspectSource({ type: 'hub', repo }, 'q8_0', sourceOptionsFrom(env));
    const spec: ConvertSpec = {
      source,
      artifact,
      quantization: 'q8_0',
      store: pathToFileURL(store).href,
      ggml_library,
    };
    await promisify(execFile)(process.execPath, [JOB, JSON.stringify(spec)], { env });

    const service = {
      name: 'bare',
      owner: 'bare',
      artifact_uri: '',
      slots: settingsFile.parse({}).engine.slots,
      context_tokens: Math.min(model.context_length, 1088),
    };
    const args = new LlamaServer()
      .serviceSpec(service)
      .args.map((arg) =>
        arg.replace('{host}', '127.0.0.1').replace('{port}', String(port)).replace('{artifact}', join(store, artifact)),
      );
    const engine = spawn(llama_server, args, { stdio: 'ignore' });
    stop = () => (engine.kill('SIGKILL') ? once(engine, 'exit') : Promise.resolve());
    await poll(() => isHealthy(port));

    const [tokenizer = '', config = ''] = [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE].map((file) =>
      readFileSync(join(store, artifact, file), 'utf8'),
    );
    const probes = AWKWARD_TEXTS.map((text) => ({ text, special: false }));
    await tokenizeAsCheckpoint({ tokenizer, config, probes }, new AbortController().signal);
  });
  await stop();
  return seconds;
}

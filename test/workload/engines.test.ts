import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { createEngines } from '../../adapters/engine/index.js';
import LlamaServer from '../../adapters/engine/llama.cpp/index.js';
import { createRuntime } from '../../adapters/runtime/index.js';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { hardwareOf } from '../../domain/capacity/hardware.js';
import { settingsFile } from '../../domain/settings/file.js';
import { ENGINES } from '../../domain/workload/engines.js';
import { RUNTIMES } from '../../domain/workload/runtimes.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { until } from '../support/until.js';

const service = { name: 'a', owner: 'a_v1', artifact_uri: 'file:///store/a', context_tokens: 512, slots: 1 };

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'slipway-engines-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

it.each(ENGINES)('the engine %s is chosen by a hardware class, and describes a service', async (name) => {
  const hardware = hardwareOf(settingsFile.parse({ hardware: { own: { engine: name, args: ['--own'] } } }));
  const engine = (await createEngines())[hardware.engine];
  const { program, args } = engine.serviceSpec({ ...service, hardware });
  expect(program).toBe(engine.program);
  expect(args).toEqual(expect.arrayContaining(['{host}', '{port}', expect.stringContaining('{artifact}'), '--own']));
});

it.each(RUNTIMES)('the runtime %s has a folder that creates it', async (name) => {
  const file = `../../adapters/runtime/${name}/index.js`;
  expect((await import(file)).default).toBeTypeOf('function');
});

class Toy extends LlamaServer {
  override readonly program = 'toy-server';
  override whyNotArchitecture = (architecture: string) => (/^GPT2/.test(architecture) ? 'it is too old.' : undefined);
  override command = () => Promise.resolve(['/bin/sh', '-c', 'echo "$TUNED $2"', 'toy']);
  override tuning = () => Promise.resolve({ TUNED: 'tuned' });
}

it('the local runtime launches an engine as that engine says', async () => {
  const toy = new Toy();
  const runtime = await createRuntime({
    settings: { runtime: 'local', home: newFolder() },
    machine: { env: {} },
    engines: { ...(await createEngines()), toy },
  });
  const ref = { name: service.name, lease: 'one' };
  await runtime.ensure(ref, runtime.render(toy.serviceSpec(service)));
  await until('it has exited', async () => (await runtime.observe(ref)).state === 'exited');
  expect(await runtime.logs(ref, { last: 1 })).toMatchObject([{ text: 'tuned /store/a/model.gguf' }]);
  await runtime.remove(ref);
});

it('an engine may refuse a model that its format could hold', async () => {
  const path = await makeCheckpoint(newFolder(), { architecture: 'gpt2' });
  const inspectFor = (engine) =>
    inspectSource({ type: 'disk', path }, 'q8_0', { endpoint: 'http://127.0.0.1:0', engines: [engine] });
  await expect(inspectFor(new Toy())).rejects.toThrow(/^Cannot use .*: it is too old\.$/);
  await expect(inspectFor(new LlamaServer())).resolves.toMatchObject({ converter: 'slipway' });
});

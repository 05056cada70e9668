/** @module-tag extended */
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { ensurePackage, ensureTools } from '../../adapters/tools/index.js';
import { examineEngine } from '../../adapters/engine/llama.cpp/local.js';
import { addGpuBackend } from '../../adapters/tools/llama-cpp/install.js';
import { GPU_BACKENDS, LLAMA_CPP } from '../../adapters/tools/llama-cpp/release.js';
import { onPath } from '../../adapters/tools/locate.js';
import { Rig } from '../support/rig.js';

const root = fs.mkdtempSync(join(tmpdir(), 'slipway install '));
afterAll(() => fs.rmSync(root, { recursive: true, force: true }));

/** An empty cache, and on PATH neither a compiler nor git. */
function bareMachine() {
  const bin = join(root, 'bin');
  fs.mkdirSync(bin);
  for (const name of ['node', 'npm', 'micromamba', 'sh']) {
    const [path] = onPath(name, process.env);
    if (path) fs.symlinkSync(path, join(bin, name));
  }
  return { ...process.env, PATH: bin, SLIPWAY_CACHE: join(root, 'cache') };
}

it.runIf(process.platform === 'linux' && process.arch === 'x64')(
  'installs llama.cpp on a machine with no compiler, adds Vulkan later, and serves a model on it',
  async () => {
    const lines: string[] = [];
    const options = { env: bareMachine(), onLine: (line: string) => lines.push(line) };
    const { llama_server } = await ensureTools(['llama.cpp'], options);
    expect(lines.join('\n')).toMatch(/Fetching a compiler/);
    expect(examineEngine(llama_server, [], options.env).build).toBe(`llama.cpp ${LLAMA_CPP.version}`);
    const kept = fs.readdirSync(options.env.SLIPWAY_CACHE, { recursive: true, withFileTypes: true });
    const sizes = kept.map((entry) => fs.lstatSync(join(entry.parentPath, entry.name)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(200e6);

    await addGpuBackend(GPU_BACKENDS.vulkan, dirname(llama_server), options);
    const gpu = [{ vendor: 'AMD', name: 'an AMD GPU' }];
    const noDriver = { ...options.env, VK_DRIVER_FILES: join(root, 'none.json') };
    expect(examineEngine(llama_server, gpu, noDriver).gpu_fault).toMatch(/cannot use.*Vulkan says/);

    // Mesa's Vulkan driver that computes on the processor. llama.cpp takes it only when told to.
    const drivers = join(await ensurePackage({ name: 'mesa-lavapipe', version: '26.2.3' }), 'share/vulkan/icd.d');
    const driver = { VK_DRIVER_FILES: join(drivers, fs.readdirSync(drivers)[0]!), GGML_VK_VISIBLE_DEVICES: '0' };
    const rig = new Rig();
    onTestFinished(() => rig.close());
    await rig.open(
      { latency_check: { rule: 'best_round', requests: 1 } },
      { ...driver, PATH: `${dirname(llama_server)}:${process.env.PATH}` },
    );
    const id = await rig.submit({ generation_params: { max_output_tokens: 4 } });
    // That driver is slow, and more so beside the other suites.
    const { served_by } = await rig.reaches(id, 'deployed', 400_000);
    expect(served_by).toMatchObject({ device: expect.stringMatching(/^llvmpipe .*\(Vulkan\)$/), warning: null });
  },
);

import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ensurePackage, ensureTools, type Tools } from '../../adapters/tools/index.js';
import { prepareEngine } from '../../adapters/engine/llama.cpp/local.js';
import { locate } from '../../adapters/tools/locate.js';
import { FILE_NAMES, installLinkOf, TOOLS } from '../../adapters/tools/packages.js';
import { diagnose } from '../../stack/doctor.js';

let real: Tools;
beforeAll(async () => {
  real = await ensureTools(['temporal', 'llama.cpp']);
}, 900_000);

const findTemporal = (env: NodeJS.ProcessEnv) => locate('temporal', env)[0]!.found;

/** Stands in for micromamba: it notes each call, and fills the prefix with links to the real programs. */
function installer(root: string) {
  const links = [[real.temporal, 'bin/temporal']];
  return `#!${process.execPath}
    const fs = require('node:fs'), args = process.argv.slice(2), { REFUSE, HANG } = process.env;
    if (args.includes('--help')) console.log('--override-channels');
    else if (REFUSE && args.at(-1).includes(REFUSE)) console.error('nothing provides it'), process.exit(1);
    else if (args.includes('--dry-run')) console.log('{"actions": {"FETCH": [{"size": 30e6}, {"size": 20e6}]}}');
    else {
      const prefix = args[args.indexOf('--prefix') + 1];
      fs.mkdirSync(prefix + '/bin', { recursive: true });
      for (const [target, name] of ${JSON.stringify(links)}) fs.symlinkSync(target, prefix + '/' + name);
      fs.appendFileSync(${JSON.stringify(join(root, 'calls'))}, args.join(' ') + '\\n');
      if (HANG) setInterval(() => {}, 1000);
    }`;
}

/** A machine with an empty cache, and only what the test puts on PATH. */
function machine() {
  const root = fs.mkdtempSync(join(tmpdir(), 'slipway tools '));
  onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }));
  const bin = join(root, 'bin');
  fs.mkdirSync(bin);
  const env: NodeJS.ProcessEnv = { PATH: bin, HOME: root, SLIPWAY_CACHE: join(root, 'cache') };
  // Port 0 takes no connection, so no test here can reach the real release by mistake.
  env.SLIPWAY_MICROMAMBA_URL = 'http://127.0.0.1:0';
  const lines: string[] = [];
  const put = (name: string, text: string) => fs.writeFileSync(join(bin, name), text, { mode: 0o755 });
  // Nor can any reach the registry.
  put('npm', '#!/bin/sh\necho "npm error network" >&2; exit 1');
  const calls = join(root, 'calls');
  return {
    root,
    bin,
    env,
    lines,
    put,
    options: { env, onLine: (line: string) => lines.push(line) },
    addInstaller: (name = 'micromamba') => put(name, installer(root)),
    /** As if Slipway had installed it. */
    addLlamaCpp: () => {
      const bin = join(installLinkOf(TOOLS['llama.cpp'], env), 'bin');
      fs.mkdirSync(bin, { recursive: true });
      for (const part of TOOLS['llama.cpp'].parts) fs.symlinkSync(real[part], join(bin, FILE_NAMES[part]));
    },
    installs: () => (fs.existsSync(calls) ? fs.readFileSync(calls, 'utf8').trim().split('\n') : []),
  };
}

describe('programs on PATH', () => {
  it('are used as they are, with the library from beside them', async () => {
    const { bin, options, lines } = machine();
    fs.symlinkSync(real.temporal, join(bin, 'temporal'));
    fs.symlinkSync(real.llama_server, join(bin, 'llama-server'));
    const tools = await ensureTools(['temporal', 'llama.cpp'], options);
    expect(tools).toMatchObject({ temporal: join(bin, 'temporal'), llama_server: join(bin, 'llama-server') });
    expect(fs.realpathSync(tools.ggml_library)).toBe(fs.realpathSync(real.ggml_library));
    expect(lines).toEqual([]);
  });

  it.each([
    ['lacks a flag', 'echo --model --host --port', /lacks --parallel.*--cache-ram/],
    ['does not run', 'echo "libllama.so: not found" >&2; exit 127', /does not run: libllama.so: not found/],
  ])('are passed over, with the reason, when one %s', async (_, script, reason) => {
    const { put, addLlamaCpp, options, lines, env } = machine();
    put('llama-server', `#!/bin/sh\n${script}`);
    await expect(ensureTools(['llama.cpp'], options)).rejects.toThrow(/npm error network/);
    expect(lines[0]).toMatch(reason);
    addLlamaCpp();
    expect((await ensureTools(['llama.cpp'], options)).llama_server).toContain(env.SLIPWAY_CACHE);
  });

  it('serve even when the library beside them is no use', async () => {
    const { bin, put, addLlamaCpp, options, env } = machine();
    put('llama-server', `#!/bin/sh\nexec "${real.llama_server}" "$@"`);
    put(FILE_NAMES.ggml_library, 'not a library');
    addLlamaCpp();
    const tools = await ensureTools(['llama.cpp'], options);
    expect(tools.llama_server).toBe(join(bin, 'llama-server'));
    expect(tools.ggml_library).toContain(env.SLIPWAY_CACHE);
  });

  it('are run once, and again when the file changes', () => {
    const { root, put, env } = machine();
    put('temporal', `#!/bin/sh\necho >> "${root}/runs"; exec "${real.temporal}" "$@"`);
    expect([findTemporal(env), findTemporal(env)]).not.toContain(undefined);
    expect(fs.readFileSync(join(root, 'runs'), 'utf8')).toBe('\n');
    put('temporal', '#!/bin/sh\necho another program');
    expect(findTemporal(env)).toBeUndefined();
  });
});

describe('installing', () => {
  it('is never done by looking for a tool', () => {
    const { addInstaller, env, installs } = machine();
    addInstaller();
    expect(findTemporal(env)).toBeUndefined();
    expect(installs()).toEqual([]);
  });

  it('says the size first, takes the pinned version from conda-forge alone, and happens once', async () => {
    const { addInstaller, put, options, lines, installs } = machine();
    put('mamba', '#!/bin/sh\necho "a test runner of the same name"');
    addInstaller('conda');
    const [first, ...others] = await Promise.all([1, 2, 3].map(() => ensureTools(['temporal'], options)));
    expect(others).toEqual([first, first]);
    expect(lines.join('\n')).toMatch(/50 MB to download, about \d+ MB on disk[^]*Installed/);
    expect(installs()).toEqual([expect.stringMatching(/--override-channels --channel conda-forge .*=1\.7\.0/)]);
  });

  it('starts afresh after it was killed', async () => {
    const { addInstaller, env, options, installs } = machine();
    addInstaller();
    const built = new URL('../../dist/adapters/tools/index.js', import.meta.url).href;
    const script = `import('${built}').then((tools) => tools.ensureTools(['temporal']))`;
    const killed = spawn(process.execPath, ['-e', script], { env: { ...env, HANG: '1' }, detached: true });
    try {
      await expect.poll(installs, { timeout: 60_000 }).toHaveLength(1);
    } finally {
      process.kill(-killed.pid!, 'SIGKILL');
    }
    await once(killed, 'exit');
    expect(findTemporal(env)).toBeUndefined();

    const { temporal } = await ensureTools(['temporal'], options);
    expect(installs()).toHaveLength(2);
    expect(fs.readdirSync(dirname(dirname(dirname(temporal))))).toHaveLength(2); // The link and one prefix.
  });

  it('unpacks nothing of a llama.cpp whose hash is not the pinned one', async () => {
    const { put, env, options } = machine();
    put('npm', '#!/bin/sh\necho "something else" > package.tgz');
    await expect(ensureTools(['llama.cpp'], options)).rejects.toThrow(/does not match its pinned hash[^]*on PATH/);
    expect(fs.readdirSync(join(env.SLIPWAY_CACHE!, 'tools'))).toEqual([]);
  });

  it('takes any other pinned package too, once', async () => {
    const { addInstaller, options, installs } = machine();
    addInstaller();
    const wanted = { name: 'seaweedfs', version: '4.18' };
    const [first, second] = await Promise.all([ensurePackage(wanted, options), ensurePackage(wanted, options)]);
    expect(second).toBe(first);
    expect(fs.readdirSync(first)).toContain('bin');
    expect(installs()).toEqual([expect.stringMatching(/ seaweedfs=4\.18=\*$/)]);
  });

  it("does not take the user's Python for the converter's, nor count an install that does not run", async () => {
    const { addInstaller, put, options, env } = machine();
    addInstaller();
    for (const name of ['python', 'convert_hf_to_gguf.py']) put(name, '#!/bin/sh');
    await expect(ensureTools(['python-converter'], options)).rejects.toThrow(/Could not install[^]*and PyPI/);
    expect(fs.readdirSync(join(env.SLIPWAY_CACHE!, 'tools'))).toEqual([]);
  });

  it("fails with the installer's words and a way out", async () => {
    const { addInstaller, env, options } = machine();
    addInstaller();
    env.REFUSE = 'temporal';
    await expect(ensureTools(['temporal'], options)).rejects.toThrow(/nothing provides it\n.*own temporal on PATH/);
  });
});

describe.runIf(process.platform === 'linux' && process.arch === 'x64')('a GPU that the engine cannot use', () => {
  const NVIDIA_SMI = '#!/bin/sh\necho "NVIDIA L4, 580.82.07, 8.9"';

  it('is a warning and a failed check, if its backend cannot be fetched', async () => {
    const { put, addLlamaCpp, env, options, lines } = machine();
    put('nvidia-smi', NVIDIA_SMI);
    addLlamaCpp();
    const { gpu_fault } = await prepareEngine(options);
    expect(gpu_fault).toMatch(/NVIDIA L4, which llama.cpp cannot use.*CUDA 13 backend is not installed/);
    expect(lines.join('\n')).toMatch(/Adding CUDA 13[^]*npm error network\nWARNING: This machine has NVIDIA L4/);

    const { ok, checks } = await diagnose({ env: { ...env, HF_ENDPOINT: 'http://127.0.0.1:0' } });
    expect(ok).toBe(false);
    expect(checks).toContainEqual({ name: 'engine', status: 'fail', detail: expect.stringContaining(gpu_fault!) });
  });

  it("names the user's own llama-server, and adds nothing to it", async () => {
    const { bin, put, options, lines } = machine();
    put('nvidia-smi', NVIDIA_SMI);
    fs.symlinkSync(real.llama_server, join(bin, 'llama-server'));
    await prepareEngine(options);
    expect(lines).toEqual([expect.stringContaining(`${join(bin, 'llama-server')} finds no GPU`)]);
  });
});

describe('with no conda of any kind', () => {
  async function release(program: string, checksumOf: string) {
    const checksum = createHash('sha256').update(checksumOf).digest('hex');
    const server = createServer(({ url }, response) => response.end(url!.endsWith('.sha256') ? checksum : program));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  it("installs through micromamba's release", async () => {
    const { root, env, options, installs } = machine();
    env.SLIPWAY_MICROMAMBA_URL = await release(installer(root), installer(root));
    expect((await ensureTools(['temporal'], options)).temporal).toContain(env.SLIPWAY_CACHE);
    expect(installs()).toHaveLength(1);
  });

  it('never runs a download that fails its checksum', async () => {
    const { root, env, options, installs } = machine();
    env.SLIPWAY_MICROMAMBA_URL = await release(installer(root), 'something else');
    await expect(ensureTools(['temporal'], options)).rejects.toThrow(/does not match its checksum/);
    expect(installs()).toEqual([]);
    expect(fs.readdirSync(env.SLIPWAY_CACHE!)).toEqual(['lock']);
  });
});

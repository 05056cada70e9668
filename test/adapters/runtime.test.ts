import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { LocalRuntime, stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { Revoked, type Runtime } from '../../adapters/runtime/runtime.js';
import { processesWith } from '../support/processes.js';
import { until } from '../support/until.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-runtime-'));
afterAll(async () => {
  await stopAllWorkloads(home);
  rmSync(home, { recursive: true });
});

/** Each runs any program as `node -e ARGS…`. */
const local = () =>
  new LocalRuntime({ home, env: { SECRET: 'hush' }, commandOf: () => Promise.resolve([process.execPath, '-e']) });
const RUNTIMES: Record<string, () => Runtime> = { local };
const IDLE = 'console.log("up"); setInterval(() => {}, 1e6)';

function workload(runtime: Runtime, script: string, ...args: string[]) {
  const marker = randomUUID();
  const ref = { name: `job-${marker.slice(0, 8)}`, lease: 'one' };
  const manifest = runtime.render({
    kind: 'job',
    name: ref.name,
    owner: 'me',
    program: 'convert',
    args: [script, marker, ...args],
  });
  const lines = async () => (await runtime.logs(ref, {})).map(({ text }) => text);
  return {
    ...{ ref, manifest, lines },
    processes: () => processesWith(marker),
    start: () => runtime.ensure(ref, manifest),
    up: () => until('it is up', async () => (await lines()).includes('up')),
    exit: () => until('it has exited', () => runtime.observe(ref).then((seen) => seen.state === 'exited' && seen)),
  };
}

describe.each(Object.entries(RUNTIMES))('the %s runtime', (_, create) => {
  const runtime = create();

  it('starts one process for many callers at once, lists it, and removes it', async () => {
    const { ref, manifest, processes, up } = workload(runtime, IDLE);
    expect(await runtime.observe(ref)).toEqual({ state: 'absent' });
    await Promise.all(Array.from({ length: 8 }, () => create().ensure(ref, manifest)));
    await up();
    expect(processes()).toHaveLength(1);
    expect(await runtime.list()).toContainEqual({ ...ref, owner: 'me' });

    await Promise.all([runtime.remove(ref), create().remove(ref)]);
    expect(processes()).toEqual([]);
    expect(await runtime.list()).not.toContainEqual({ ...ref, owner: 'me' });
  });

  it('never runs a removed lease again, but runs the next, which the old one cannot remove', async () => {
    const { ref, manifest, processes, start } = workload(runtime, IDLE);
    await runtime.remove(ref);
    await expect(start()).rejects.toThrow(Revoked);
    expect(processes()).toEqual([]);

    await runtime.ensure({ ...ref, lease: 'two' }, manifest);
    await runtime.remove(ref);
    expect((await runtime.observe({ ...ref, lease: 'two' })).state).toBe('running');
  });

  it('leaves nothing when a start and a removal race', async () => {
    for (let head = 0; head < 20; head++) {
      const { ref, processes, start } = workload(runtime, IDLE);
      const started = start().catch(() => undefined);
      await new Promise((resolve) => setTimeout(resolve, head));
      await Promise.all([runtime.remove(ref), started]);
      expect(processes()).toEqual([]);
    }
  });

  it('removes a process that ignores SIGTERM, and its children', async () => {
    const child =
      'require("child_process").spawn(process.execPath, ["-e", "setInterval(() => {}, 1e6)", process.argv[1]])';
    const { ref, processes, start, up } = workload(runtime, `process.on("SIGTERM", () => {}); ${child}; ${IDLE}`);
    await start().then(up);
    expect(processes()).toHaveLength(2);
    await runtime.remove(ref);
    expect(processes()).toEqual([]);
  });

  it('tells a crash from a kill, and reads each line once across restarts', async () => {
    const crashing = workload(runtime, 'console.log("a"); process.stderr.write("b"); process.exit(3)');
    expect(await crashing.start().then(crashing.exit)).toMatchObject({ crashed: true, how: 'exited with code 3' });
    await crashing.start().then(crashing.exit);
    const read = [];
    for (let batch; (batch = await runtime.logs(crashing.ref, { after: read.at(-1)?.id })).length > 0;)
      read.push(...batch);
    expect(read.map(({ text }) => text)).toEqual(['a', 'b', 'a', 'b']);
    expect(new Set(read.map(({ incarnation }) => incarnation)).size).toBe(2);
    expect(await runtime.logs(crashing.ref, { last: 1 })).toEqual(read.slice(-1));

    const killed = workload(runtime, IDLE);
    await killed.start().then(killed.up);
    process.kill(killed.processes()[0]!.pid, 'SIGKILL');
    expect(await killed.exit()).toMatchObject({ crashed: false });
  });

  it('gives a job a TMPDIR that is empty at each start, and goes with it', async () => {
    const script = `const [fs, folder] = [require("fs"), require("os").tmpdir()];
      console.log(JSON.stringify([folder, fs.readdirSync(folder)])); fs.writeFileSync(folder + "/left", "")`;
    const { ref, start, exit } = workload(runtime, script);
    await start().then(exit).then(start).then(exit);
    const [folder, files] = JSON.parse((await runtime.logs(ref, { last: 1 }))[0]!.text);
    expect([files, readdirSync(folder)]).toEqual([[], ['left']]);
    await runtime.remove(ref);
    expect(existsSync(folder)).toBe(false);
  });

  it('passes arguments as they are', async () => {
    const words = [`it's "$(echo x)" \`y\` $HOME`, 'two\nlines', '', '*', '\\'];
    const { start, exit, lines } = workload(runtime, 'console.log(JSON.stringify(process.argv.slice(2)))', ...words);
    await start().then(exit);
    expect(await lines()).toEqual([JSON.stringify(words)]);
  });

  it("reaches a service with a key that is in no manifest, and keeps the worker's secrets from it", async () => {
    const script = `require("http").createServer(({ headers }, response) => response.end(
      [headers.authorization === "Bearer " + process.env.KEY, process.env.SECRET].join()
    )).listen(process.argv[2], process.argv[1])`;
    const ref = { name: 'service', lease: 'one' };
    const manifest = runtime.render({
      ...{ kind: 'service', name: ref.name, owner: 'me', program: 'llama-server', api_key_env: 'KEY' },
      ...{ args: [script, '{host}', '{port}'], artifact_uri: 'file:///nowhere' },
    });
    expect(await runtime.endpoint(ref)).toBeUndefined();
    await runtime.ensure(ref, manifest);
    const endpoint = await runtime.endpoint(ref);
    const response = await until('it answers', () => endpoint!.fetch('/', { method: 'GET' }).catch(() => undefined));
    expect(await response.text()).toBe('true,');
  });
});

describe('local processes', () => {
  const runtime = local();

  it('are still found and removed when their waiting shell was killed', async () => {
    const { ref, processes, start, up } = workload(runtime, IDLE);
    await start().then(up);
    process.kill(processesWith(`slipway ${ref.name}`)[0]!.pid, 'SIGKILL');
    await start();
    expect(processes()).toHaveLength(1);
    await runtime.remove(ref);
    expect(processes()).toEqual([]);
  });

  it("are not mistaken for a stranger's that has got their pid", async () => {
    const { ref, processes, start, up } = workload(runtime, IDLE);
    await start().then(up);
    const folder = join(
      home,
      'workloads',
      readdirSync(join(home, 'workloads')).find((key) => key.startsWith(ref.name))!,
    );
    const [pid, , shell, , ...rest] = readFileSync(join(folder, '1.claim'), 'utf8').split('\n');
    writeFileSync(join(folder, '1.claim'), [pid, 'an earlier boot', shell, 'an earlier boot', ...rest].join('\n'));

    expect((await runtime.observe(ref)).state).toBe('exited');
    await runtime.remove(ref);
    expect(processes()).toHaveLength(1);
    process.kill(Number(pid), 'SIGKILL');
  });
});

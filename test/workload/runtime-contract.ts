import { randomUUID } from 'node:crypto';
import { beforeAll, expect, it } from 'vitest';
import { Revoked, type Runtime } from '../../adapters/runtime/runtime.js';
import { processesWith } from '../support/processes.js';
import { until } from '../support/until.js';

export const IDLE = 'console.log("up"); setInterval(() => {}, 1e6)';

export function workloadOf(runtime: Runtime, script: string, ...args: string[]) {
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
    ref,
    manifest,
    lines,
    processes: () => processesWith(marker),
    start: () => runtime.ensure(ref, manifest),
    up: () => until('it is up', async () => (await lines()).includes('up')),
    exit: () => until('it has exited', () => runtime.observe(ref).then((seen) => seen.state === 'exited' && seen)),
  };
}

/** `create` gives a runtime that runs any job as `node -e ARGS…`. `stride` thins out the races, for a slow one. */
export function runtimeContract(create: () => Runtime, stride = 1) {
  let runtime: Runtime;
  beforeAll(() => void (runtime = create()));

  it('starts one process for many callers at once, lists it, and removes it', async () => {
    const { ref, manifest, processes, up } = workloadOf(runtime, IDLE);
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
    const { ref, manifest, processes, start } = workloadOf(runtime, IDLE);
    await runtime.remove(ref);
    await expect(start()).rejects.toThrow(Revoked);
    expect(processes()).toEqual([]);

    await runtime.ensure({ ...ref, lease: 'two' }, manifest);
    await runtime.remove(ref);
    await until('the next runs', async () => (await runtime.observe({ ...ref, lease: 'two' })).state === 'running');
    await runtime.remove({ ...ref, lease: 'two' });
  });

  it('leaves nothing when a start and a removal race', async () => {
    for (let head = 0; head < 20; head += stride) {
      const { ref, processes, start } = workloadOf(runtime, IDLE);
      const started = start().catch(() => undefined);
      await new Promise((resolve) => setTimeout(resolve, head));
      await Promise.all([runtime.remove(ref), started]);
      expect(processes()).toEqual([]);
    }
  });

  it('removes a process that ignores SIGTERM, and its children', async () => {
    const child =
      'require("child_process").spawn(process.execPath, ["-e", "setInterval(() => {}, 1e6)", process.argv[1]])';
    const { ref, processes, start, up } = workloadOf(runtime, `process.on("SIGTERM", () => {}); ${child}; ${IDLE}`);
    await start().then(up);
    expect(processes()).toHaveLength(2);
    await runtime.remove(ref);
    expect(processes()).toEqual([]);
  });

  it('tells a crash from a kill, and reads each line once across restarts', async () => {
    const crashing = workloadOf(
      runtime,
      'console.log("a"); setTimeout(() => process.stderr.write("b", () => process.exit(3)), 50)',
    );
    expect(await crashing.start().then(crashing.exit)).toMatchObject({ crashed: true, how: 'exited with code 3' });
    await crashing.start().then(crashing.exit);
    const read = [];
    for (let batch; (batch = await runtime.logs(crashing.ref, { after: read.at(-1)?.id })).length > 0;)
      read.push(...batch);
    expect(read.map(({ text }) => text)).toEqual(['a', 'b', 'a', 'b']);
    expect(new Set(read.map(({ incarnation }) => incarnation)).size).toBe(2);
    expect(await runtime.logs(crashing.ref, { last: 1 })).toEqual(read.slice(-1));

    const killed = workloadOf(runtime, IDLE);
    await killed.start().then(killed.up);
    process.kill(killed.processes()[0]!.pid, 'SIGKILL');
    expect(await killed.exit()).toMatchObject({ crashed: false });
  });

  it('passes arguments as they are', async () => {
    const words = [`it's "$(echo x)" \`y\` $HOME`, 'two\nlines', '', '*', '\\', '$(HOME) $$'];
    const { start, exit, lines } = workloadOf(runtime, 'console.log(JSON.stringify(process.argv.slice(2)))', ...words);
    await start().then(exit);
    expect(await lines()).toEqual([JSON.stringify(words)]);
  });
}

import { text } from 'node:stream/consumers';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { LocalRuntime, stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { processesWith } from '../support/processes.js';
import { until } from '../support/until.js';
import { IDLE, runtimeContract, workloadOf } from './runtime-contract.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-runtime-'));
afterAll(async () => {
  await stopAllWorkloads(home);
  rmSync(home, { recursive: true });
});

/** Each runs any program as `node -e ARGS…`. */
const local = () =>
  new LocalRuntime({ home, env: { SECRET: 'hush' }, commandOf: () => Promise.resolve([process.execPath, '-e']) });

describe('the local runtime', () => {
  const runtime = local();
  runtimeContract(local);

  it('gives a job a TMPDIR that is empty at each start, and goes with it', async () => {
    const script = `const [fs, folder] = [require("fs"), require("os").tmpdir()];
      console.log(JSON.stringify([folder, fs.readdirSync(folder)])); fs.writeFileSync(folder + "/left", "")`;
    const { ref, start, exit } = workloadOf(runtime, script);
    await start().then(exit).then(start).then(exit);
    const [folder, files] = JSON.parse((await runtime.logs(ref, { last: 1 }))[0]!.text);
    expect([files, readdirSync(folder)]).toEqual([[], ['left']]);
    await runtime.remove(ref);
    expect(existsSync(folder)).toBe(false);
  });

  it("keeps only the end of a running service's log, and all of a job's", async () => {
    const flood = `const say = (text) => require("fs").writeSync(1, text);
      say("x".repeat(11 * 2 ** 20) + "\\nflooded\\n"); setInterval(() => say("still here\\n"), 20)`;
    const job = workloadOf(runtime, flood);
    const ref = { name: 'talkative', lease: 'one' };
    const spec = { kind: 'service', name: ref.name, owner: 'me', program: 'llama-server', args: [flood] };
    await Promise.all([job.start(), runtime.ensure(ref, runtime.render({ ...spec, artifact_uri: 'file:///nowhere' }))]);
    const speaks = (who) => async () => (await runtime.logs(who, { last: 1 }))[0]?.text === 'still here';
    await Promise.all([until('the service has flooded', speaks(ref)), until('the job has', speaks(job.ref))]);

    await runtime.trimLogs();
    await until('the service writes on', speaks(ref));
    const read = ({ name, lease }, file) => readFileSync(join(home, 'workloads', `${name}.${lease}`, file), 'utf8');
    expect(read(ref, '1.log')).toMatch(/^(still here\n)+$/);
    expect(read(ref, '1.log.1').includes('flooded')).toBe(true);
    expect(read(ref, '1.log.1').length / 2 ** 20).toBeCloseTo(10, 1);
    expect(read(job.ref, '1.log').length).toBeGreaterThan(11 * 2 ** 20);
    await Promise.all([runtime.remove(ref), runtime.remove(job.ref)]);
  });

  it('keeps the files of only the last starts of a service', async () => {
    const ref = { name: 'failing', lease: 'one' };
    const spec = { kind: 'service', name: ref.name, owner: 'me', program: 'llama-server', args: ['process.exit(1)'] };
    for (let starts = 0; starts < 5; starts++) {
      await runtime.ensure(ref, runtime.render({ ...spec, artifact_uri: 'file:///nowhere' }));
      await until('it has exited', async () => (await runtime.observe(ref)).state === 'exited');
    }
    const files = readdirSync(join(home, 'workloads', 'failing.one')).map((file) => file.replace(/\d+\.exit/, 'exit'));
    expect(files.sort().join(' ')).toBe('3.claim 3.log 4.claim 4.log 5.claim 5.log exit exit exit');
    await runtime.remove(ref);
  });

  it("reaches a service with a key that is in no manifest, and keeps the worker's secrets from it", async () => {
    const script = `require("http").createServer(({ headers }, response) => response.end(
      [headers.authorization === "Bearer " + process.env.KEY, process.env.SECRET].join()
    )).listen(process.argv[2], process.argv[1])`;
    const ref = { name: 'service', lease: 'one' };
    const manifest = runtime.render({
      kind: 'service',
      name: ref.name,
      owner: 'me',
      program: 'llama-server',
      api_key_env: 'KEY',
      args: [script, '{host}', '{port}'],
      artifact_uri: 'file:///nowhere',
    });
    expect(await runtime.endpoint(ref)).toBeUndefined();
    await runtime.ensure(ref, manifest);
    const endpoint = await runtime.endpoint(ref);
    const response = await until('it answers', () => endpoint!.fetch('/', { method: 'GET' }).catch(() => undefined));
    expect(await text(response.body)).toBe('true,');
  });
});

describe('local processes', () => {
  const runtime = local();

  it('are still found and removed when their waiting shell was killed', async () => {
    const { ref, processes, start, up } = workloadOf(runtime, IDLE);
    await start().then(up);
    process.kill(processesWith(`slipway ${ref.name}`)[0]!.pid, 'SIGKILL');
    await start();
    expect(processes()).toHaveLength(1);
    await runtime.remove(ref);
    expect(processes()).toEqual([]);
  });

  it("are not mistaken for a stranger's that has got their pid", async () => {
    const { ref, processes, start, up } = workloadOf(runtime, IDLE);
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

import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { runningProcess, type ProcessName } from '../../stack/state.js';
import { openSite } from '../inference/site.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { processesWith } from '../support/processes.js';
import { until } from '../support/until.js';

/** In namespaces of its own, a user needs no root to mount, and the mount ends with its last process. */
const UNSHARE = ['--map-root-user', '--mount'];
const canMount = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()]).status === 0;
const PATIENT = { timeout: 90_000, interval: 200 };
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };

test.runIf(fs.existsSync('/dev/full'))('a log line that cannot be written is only lost', () => {
  const script = `
    const { log } = await import(${JSON.stringify(resolve('dist/adapters/log.js'))});
    for (const line of ['one', 'two']) await new Promise((next) => setImmediate(next, log.error(line)));
    console.log('alive');`;
  const full = fs.openSync('/dev/full', 'w');
  onTestFinished(() => fs.closeSync(full));
  const child = spawnSync(process.execPath, ['--input-type=module', '-e', script], { stdio: ['ignore', 'pipe', full] });
  expect([child.status, String(child.stdout)]).toEqual([0, 'alive\n']);
});

test('a submission that is on record is answered so, whatever fails next', async () => {
  const { api, records } = await openSite();
  vi.spyOn(records.measurements, 'of').mockRejectedValueOnce(new Error('disk I/O error'));
  expect(await api.submit({ model_repo: 'acme/model' })).toMatchObject({ status: 'pending' });
});

test.runIf(canMount)(
  'on a full disk models answer, errors keep their answers, and each process comes back',
  async () => {
    const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-full-')));
    const home = join(root, 'home');
    fs.mkdirSync(home);
    const mount = 'mount -t tmpfs -o size=64m,mode=700 tmpfs "$0" && echo && exec cat';
    const holder = spawn('unshare', [...UNSHARE, 'sh', '-c', mount, home]);
    await once(holder.stdout, 'data');
    /** The home, from outside the namespace. */
    const seen = `/proc/${holder.pid}/root${home}`;
    const { PATH, HOME, SLIPWAY_CACHE, XDG_CACHE_HOME } = process.env;
    const env = { PATH, HOME, SLIPWAY_CACHE, XDG_CACHE_HOME, SLIPWAY_HOME: home, HF_ENDPOINT: 'http://127.0.0.1:0' };
    const slipway = async (command: string) => {
      const inside = [`--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials'];
      const args = [...inside, process.execPath, resolve('dist/cli/main.js'), command, '--json'];
      return JSON.parse((await promisify(execFile)('nsenter', args, { env })).stdout);
    };
    onTestFinished(async () => {
      await slipway('down').finally(() => holder.kill());
      fs.rmSync(root, { recursive: true });
    }, 60_000);

    const off = { enabled: false };
    const quick = {
      profile: off,
      safety: off,
      quality_check: 'off',
      latency_check: { rule: 'best_round', requests: 1 },
    };
    fs.writeFileSync(
      join(seen, 'slipway.yaml'),
      JSON.stringify({ ...quick, min_free_disk: '1MB', engine: { threads: 1 } }),
    );
    const { url, api_key } = await slipway('up');
    const api = new SlipwayClient({ url, apiKey: api_key });
    const request = { model_repo: await makeCheckpoint(root), generation_params: { max_output_tokens: 4 } };
    const { submission_id: id } = await api.submit(request);
    expect(await api.settled(id)).toMatchObject({ status: 'deployed' });

    // The logs too, whose last blocks have room left.
    const logs = fs.readdirSync(join(seen, 'logs')).map((name) => join(seen, 'logs', name));
    const fill = () => {
      for (const file of [join(seen, 'filler'), ...logs]) {
        expect(() => fs.appendFileSync(file, Buffer.alloc(2 ** 26, '\n'))).toThrow(/ENOSPC/);
      }
    };
    fill();
    // The database has room of its own for a while.
    const accepted = [id];
    const refusal = await until('a submission is refused', () =>
      api.submit({ model_repo: join(root, 'none') }).then(
        ({ submission_id }) => void accepted.push(submission_id),
        (error: unknown) => error,
      ),
    );
    expect(refusal).toMatchObject({ status: 507, code: 'disk_full' });

    const restart = async (name: ProcessName) => {
      fill();
      const { pid } = runningProcess(seen, name)!;
      process.kill(pid, 'SIGKILL');
      await until(`the ${name} is back`, () => {
        const now = runningProcess(seen, name);
        return now && now.pid !== pid && (now.ready || name === 'supervisor');
      });
    };
    for (const name of ['supervisor', 'temporal', 'worker'] as const) await restart(name);
    // The server needs no room at all.
    fs.rmSync(join(seen, 'stack/reserve'));
    await restart('server');
    expect(await api.chat(id, hello)).toMatchObject({ model_name: id });

    const server = runningProcess(seen, 'server');
    for (const { pid, args } of processesWith(home)) if (args.includes('model.gguf')) process.kill(pid, 'SIGKILL');
    const ask = () => api.chat(id, hello).catch((error: unknown) => error);
    await expect.poll(ask, PATIENT).toMatchObject({ status: 503, code: 'model_unavailable' });

    fs.rmSync(join(seen, 'filler'));
    expect((await api.list()).map(({ submission_id }) => submission_id).reverse()).toEqual(accepted);
    await expect.poll(ask, PATIENT).toMatchObject({ model_name: id });
    expect(runningProcess(seen, 'server')).toEqual(server);
  },
  240_000,
);

import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { down } from '../../stack/index.js';
import { launchd } from '../../stack/service/launchd.js';
import { readProcess } from '../../stack/state.js';
import { slipway } from '../cli/support.js';

const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-service-')));
const home = join(root, 'a "100%" $HOME & <co>');
const calls = join(root, 'calls');
const { HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
const bare = { HOME, PATH: '/usr/bin:/bin', SLIPWAY_HOME: home };
const env = {
  ...bare,
  XDG_CACHE_HOME,
  SLIPWAY_CACHE,
  XDG_CONFIG_HOME: root,
  PATH: root + delimiter + process.env.PATH,
};
const has = (program: string) => !spawnSync(program, ['--version']).error;

/** The machine's own manager must never hear of a test. */
function standIn(program: string, script = '') {
  fs.writeFileSync(join(root, program), `#!/bin/sh\necho "${program} $*" >> '${calls}'\n${script}`, { mode: 0o755 });
}

afterAll(async () => {
  await down({ env });
  fs.rmSync(root, { recursive: true });
});

it.runIf(process.platform === 'linux')(
  'installs a unit that starts the stack with the variables that it had, and keeps them out of it',
  async () => {
    fs.mkdirSync(home);
    const webhooks = [{ name: 'chat', url_env: 'CHAT_URL', format: 'slack' }];
    fs.writeFileSync(join(home, 'slipway.yaml'), JSON.stringify({ webhooks }));
    const secrets = { HF_TOKEN: 'hf_secret', CHAT_URL: 'http://127.0.0.1:1/secret', CUDA_VISIBLE_DEVICES: '' };
    const install = () => slipway(['service', 'install', '--json'], { env: { ...env, ...secrets, UNRELATED: 'x' } });
    standIn('loginctl', 'echo Access denied >&2; exit 1');
    standIn('systemctl', 'echo Failed to connect to bus >&2; exit 1');
    expect(await install()).toMatchObject({ code: 2, stderr: expect.stringContaining('Failed to connect to bus') });
    expect(fs.readdirSync(join(root, 'systemd/user'))).toEqual([]);

    standIn('systemctl');
    const { stdout, stderr } = await install();
    const { name, file, variables, variables_file } = JSON.parse(stdout);
    expect(stderr).toMatch(/only once you log in.*enable-linger.*Access denied/);
    expect(fs.readFileSync(calls, 'utf8')).toContain(`systemctl --user enable --now ${name}.service`);
    expect([variables.includes('UNRELATED'), fs.statSync(variables_file).mode & 0o777]).toEqual([false, 0o600]);
    expect(fs.readFileSync(file, 'utf8')).not.toContain('secret');
    if (has('systemd-analyze'))
      expect(spawnSync('systemd-analyze', ['verify', file], { encoding: 'utf8' }).stderr).not.toContain(name);

    await down({ env });
    expect((await slipway(['service', 'start'], { env: bare })).code).toBe(0);
    const worker = fs.readFileSync(`/proc/${readProcess(home, 'worker').pid}/environ`, 'utf8').split('\0');
    expect(worker).toEqual(expect.arrayContaining(Object.entries(secrets).map((pair) => pair.join('='))));

    expect((await slipway(['service', 'uninstall'], { env })).stdout).toMatch(/no longer starts/);
    expect([file, variables_file].filter(fs.existsSync)).toEqual([]);
    expect((await slipway(['service', 'start'], { env: bare })).stderr).toMatch(/service install` again/);
  },
);

it.runIf(has('python3'))("writes an agent that Python's reader of property lists takes, with any path", () => {
  const input = launchd.textOf({ name: 'slipway', home, slipway: ['/a & b/node', 'main.js'] });
  const read = 'import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))';
  expect(JSON.parse(execFileSync('python3', ['-c', read], { input, encoding: 'utf8' }))).toMatchObject({
    ProgramArguments: ['/a & b/node', 'main.js', 'service', 'start'],
    EnvironmentVariables: { SLIPWAY_HOME: home },
    RunAtLoad: true,
  });
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freePort } from '../../adapters/system/ports.js';
import { writeTinyCheckpoint } from '../../jobs/tiny-checkpoint/index.js';
import { Hub } from '../support/hub.js';

// The built command, on a stack of its own. The tests follow one user's session, so they run in order.

const MAIN = join(import.meta.dirname, '../../dist/cli/main.js');
const cwd = mkdtempSync(join(tmpdir(), 'slipway-cli-'));
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(SLIPWAY_(URL|API_KEY)$|HF_|TEMPORAL_|npm_|FORCE_COLOR)/.test(name),
);
const env: NodeJS.ProcessEnv = { ...Object.fromEntries(inherited), SLIPWAY_HOME: join(cwd, 'home') };
const hub = new Hub();

function launch(line: string, extra = {}) {
  const child = spawn(process.execPath, [MAIN, ...line.split(' ')], { cwd, env: { ...env, ...extra } });
  child.stdin.end();
  return child;
}

async function finish(child: ReturnType<typeof launch>) {
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code, stdout, stderr };
}

async function slipway(line: string, { exit = 0, extra = {} } = {}) {
  const outcome = await finish(launch(line, extra));
  expect(outcome.code, `slipway ${line}\n${outcome.stdout}${outcome.stderr}`).toBe(exit);
  return outcome;
}

async function json(line: string, options = {}) {
  return JSON.parse((await slipway(`${line} --json`, options)).stdout);
}

beforeAll(async () => {
  mkdirSync(join(cwd, 'home'));
  const settings = {
    profile: { levels: [1, 2], samples: 2, input_tokens: 16, output_tokens: 4 },
    safety: { judge: 'lexicon', samples: 4 },
  };
  writeFileSync(join(cwd, 'home', 'slipway.yaml'), JSON.stringify(settings));
  env.HF_ENDPOINT = (await hub.listen()).url;
  await writeTinyCheckpoint(join(cwd, 'gpt2'), { architecture: 'gpt2' });
  hub.addRepo('distilbert/distilgpt2', join(cwd, 'gpt2'));
});

afterAll(async () => {
  await slipway('down');
  await hub.close();
  rmSync(cwd, { recursive: true });
});

test('convert needs no stack', async () => {
  await slipway('convert ./gpt2 --out converted');
  expect(readdirSync(join(cwd, 'converted')).sort()).toEqual([
    'manifest.json',
    'model.gguf',
    'tokenizer.json',
    'tokenizer_config.json',
  ]);
  await slipway('list', { exit: 3 });
});

let id: string;

test('with the Hub out of reach, the quickstart deploys random weights, says so, and does it once', async () => {
  const extra = { HF_ENDPOINT: `http://127.0.0.1:${await freePort('127.0.0.1')}` };
  const { stdout, stderr } = await slipway('quickstart', { extra });
  expect(stderr).toContain('out of reach');
  expect(stdout).toContain('This model has random weights');
  expect(stdout).toMatch(/bot> [^(\s]/);

  const again = await json('quickstart', { extra });
  id = again.submission_id;
  expect(again).toMatchObject({ status: 'deployed', labels: { weights: 'random' } });
  expect(stdout).toContain(again.temporal_url);
  expect(stdout).toContain(`slipway chat ${id}`);
  expect(await json('list')).toHaveLength(1);
});

test('up brings the model back after down, and shows the key only as JSON', async () => {
  await slipway('down');
  const { stdout, stderr } = await slipway('up');
  expect(stdout).toContain('1 of 1 ready');
  const { url, api_key } = await json('up');
  expect(stdout + stderr).not.toContain(api_key);

  const remote = { SLIPWAY_HOME: join(cwd, 'elsewhere'), SLIPWAY_URL: url, SLIPWAY_API_KEY: api_key };
  expect((await json(`chat ${id} Hello`, { extra: remote })).model_input).toContain('Hello');
  await slipway('list', { extra: { ...remote, SLIPWAY_API_KEY: 'wrong' }, exit: 2 });
  expect((await json('doctor')).checks).toContainEqual(expect.objectContaining({ name: 'service', status: 'ok' }));
});

test('a model is deactivated, redeployed and torn down', async () => {
  expect((await json(`deactivate ${id}`)).status).toBe('inactive');
  expect(await json(`redeploy ${id}`)).toMatchObject({ status: 'deployed', deployment: 2 });
  expect((await slipway(`status ${id}`)).stdout).toMatch(/Latency check +passed/);
  expect((await json(`teardown ${id}`)).status).toBe('torndown');
  await slipway(`redeploy ${id}`, { exit: 2 });
  expect((await slipway(`logs ${id} -f`)).stdout).toContain('latency_check');
});

test('submit fails for a missing repo, where the quickstart takes its second example', async () => {
  const { stderr } = await slipway('submit HuggingFaceTB/SmolLM2-135M-Instruct', { exit: 1 });
  expect(stderr).toMatch(/^error: .*HuggingFaceTB\/SmolLM2-135M-Instruct/m);
  expect(await json('quickstart')).toMatchObject({ status: 'deployed', model_repo: 'distilbert/distilgpt2' });
});

test('Ctrl-C leaves the run going', async () => {
  await writeTinyCheckpoint(join(cwd, 'llama'), { seed: 7 });
  hub.addRepo('acme/sft', join(cwd, 'llama'));
  const gate = hub.hold('weights');
  const child = launch('submit acme/sft --label run=7');
  const finished = finish(child);
  await gate.held;
  child.kill('SIGINT');
  const { code, stderr } = await finished;
  expect(code).toBe(130);

  const [{ submission_id, status }] = await json('list --label run=7');
  expect(status).toBe('pending');
  expect(stderr).toContain(`slipway watch ${submission_id}`);
  gate.release();
  await slipway(`watch ${submission_id}`);
});

test('an evaluation is profiled, judged by the word list, and left inactive', async () => {
  const { stdout } = await slipway('submit ./gpt2 --evaluate-only --label run=8');
  expect(stdout).toMatch(/^Profile +done[^]*^ {2}2 +\d[^]*^ {2}Measured +The share of replies with profanity/m);
  const [evaluated] = await json('list --label run=8');
  expect(evaluated).toMatchObject({ status: 'inactive', family_friendly_judge: { type: 'lexicon' } });
  expect((await json(`replies ${evaluated.submission_id} --outcome all`)).replies).toHaveLength(4);
});

test('a closed pipe ends the command quietly', async () => {
  const child = launch(`logs ${id}`);
  child.stdout.destroy();
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  expect({ stderr, code }).toEqual({ stderr: '', code: 141 });
});

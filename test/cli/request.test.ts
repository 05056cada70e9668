import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { fakeClient, record, slipway } from './support.js';

const cwd = mkdtempSync(join(tmpdir(), 'slipway-cli-'));
afterAll(() => rmSync(cwd, { recursive: true }));
// A real home may hold models, which `submit ~` would find.
vi.stubEnv('HOME', cwd);
mkdirSync(join(cwd, 'runs/sft'), { recursive: true });
writeFileSync(join(cwd, 'ready.gguf'), '');
writeFileSync(join(cwd, 'runs/sft/model.safetensors'), '');

function file(name: string, text: string) {
  writeFileSync(join(cwd, name), text);
  return name;
}

async function submit(argv: string[], setup = {}) {
  const client = { submit: vi.fn().mockResolvedValue(record()) };
  const outcome = await slipway(['submit', ...argv, '--wait', 'none'], { client, cwd, ...setup });
  return { ...outcome, sent: client.submit.mock.calls[0]?.[0] };
}

test.each([
  ['acme/sft@main', 'acme/sft@main'],
  ['https://huggingface.co/acme/sft.gguf', 'https://huggingface.co/acme/sft.gguf'],
  ['./runs/sft/', join(cwd, 'runs/sft')],
  ['runs/sft', join(cwd, 'runs/sft')],
  ['ready.gguf', join(cwd, 'ready.gguf')],
  ['~', homedir()],
])('the model %s is sent as %s', async (typed, model_repo) => {
  expect(await submit([typed])).toMatchObject({ code: 0, sent: { model_repo }, connections: [{ start: true }] });
});

test.each([
  [['./absent'], 'does not exist'],
  [['absent.gguf'], 'does not exist'],
  [['runs/sft/model.safetensors'], `give its folder: ${join(cwd, 'runs/sft')}`],
  [[file('plain.yaml', 'model_repo: a/b')], 'goes after -f'],
  [['-f', 'absent.yaml'], 'Cannot read absent.yaml: it does not exist'],
  [['-f', 'runs/sft'], 'has no .yaml, .yml or .json file'],
  [['a/b', 'c/d'], 'Give one model'],
  [['-f', file('list.yaml', '- a/b')], 'keys and values'],
  [['-f', file('large.yaml', '#'.repeat(3_000_000))], 'larger than 1 MiB'],
  [['a/b', '--quantization', 'q8'], 'Did you mean q8_0?'],
])('%j is refused before any stack starts', async (argv, said) => {
  const outcome = await submit(argv);
  expect(outcome).toMatchObject({ code: 2, connections: [] });
  expect(outcome.stderr).toContain(said);
});

test('a base is found from the working folder if it is a flag, and from its file if it is a key', async () => {
  const name = file('runs/lora.yaml', 'model_repo: acme/lora\nbase_model: ./sft');
  expect((await submit(['-f', name])).sent.base_model).toBe(join(cwd, 'runs/sft'));
  expect((await submit(['-f', name, '--base', './runs'])).sent.base_model).toBe(join(cwd, 'runs'));
  expect((await submit(['acme/lora', '--base', 'acme/base@v2'])).sent.base_model).toBe('acme/base@v2');
  expect((await submit(['acme/lora', '--base', './absent'])).stderr).toMatch(/base_model: .*absent does not exist/);
});

test('every fault is reported at once', async () => {
  const name = file('bad.yaml', 'model_repo: ./absent\nformater: chatml\ngeneration_params: {top_k: 0}');
  const { code, stdout, stderr } = await submit(['-f', name, '--json']);
  expect(code).toBe(2);
  expect(stderr).toContain('Did you mean formatter?');
  const keys = JSON.parse(stdout).error.faults.map((fault: { key: string }) => fault.key);
  expect(keys.sort()).toEqual(['formater', 'generation_params.top_k', 'model_repo']);
});

test('a path in a file is relative to that file, and one on the command line is not', async () => {
  const name = file('runs/relative.yaml', 'model_repo: ./sft');
  expect((await submit(['-f', name])).sent).toEqual({ model_repo: join(cwd, 'runs/sft') });
  expect((await submit(['./runs', '-f', name])).sent).toEqual({ model_repo: join(cwd, 'runs') });
});

test("an absolute path on a remote server's disk is not looked for here", async () => {
  const { sent } = await submit(['/srv/absent'], { env: { SLIPWAY_URL: 'http://127.0.0.1:1' } });
  expect(sent).toEqual({ model_repo: '/srv/absent' });
});

test('flags override the file, label by label', async () => {
  const stdin = 'model_repo: a/b\nmodel_name: old\nlabels: {run: one, team: x}\ngeneration_params:\n';
  const { sent } = await submit(['c/d', '-f', '-', '--name', 'new', '--label', 'run=a=b'], { stdin });
  expect(sent).toEqual({ model_repo: 'c/d', model_name: 'new', labels: { run: 'a=b', team: 'x' } });
});

test('--name is the repo name of a model on disk', async () => {
  const { sent } = await submit(['runs/sft', '--name', 'acme/sft']);
  expect(sent).toEqual({ model_repo: join(cwd, 'runs/sft'), repo_name: 'acme/sft' });
});

test('resubmit sends only the keys that change', async () => {
  const client = { ...fakeClient([record()]), resubmit: vi.fn().mockResolvedValue(record()) };
  const name = file('changes.yaml', 'formatter: chatml');
  await slipway(['resubmit', 'acme-sft_v1', '-f', name, '--wait', 'none'], { client, cwd });
  expect(client.resubmit).toHaveBeenCalledWith('acme-sft_v1', { formatter: 'chatml' });
});

test('resubmit prints what changed', async () => {
  const was = { model_repo: 'acme/sft', generation_params: { temperature: 0, top_k: 40 }, labels: { a: 'b' } };
  const now = { model_repo: 'acme/sft', generation_params: { temperature: 0, top_k: 5 }, model_name: 'two' };
  const resubmit = vi.fn().mockResolvedValue(record({ request: now }));
  const client = { ...fakeClient([record({ request: was })]), resubmit };
  const name = file('merged.yaml', '{generation_params: {top_k: 5}, labels: {a: null}, model_name: two}');
  const { stdout } = await slipway(['resubmit', 'acme-sft_v1', '-f', name, '--wait', 'none'], { client, cwd });
  expect(resubmit.mock.calls[0]![1]).toMatchObject({ labels: { a: null } });
  expect(stdout.split('\n').slice(0, 4)).toEqual([
    'Changed from acme-sft_v1:',
    '  generation_params.top_k: 40 → 5',
    '  labels.a: "b" → unset',
    '  model_name: unset → "two"',
  ]);
});

const examples = join(import.meta.dirname, '../../examples');
test.each(readdirSync(examples).filter((name) => !/^(conversations|battles|tickets)\b/.test(name)))(
  'examples/%s is valid',
  async (name) => {
    expect(await submit(['-f', join(examples, name)])).toMatchObject({ code: 0, stderr: '' });
  },
);

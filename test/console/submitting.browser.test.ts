import { expect, it } from 'vitest';
import { until } from '../support/until.js';
import { expectUsable, faultOf, field, press, sees, tabTo } from './support.js';
import { loseAnswer, visits } from './visit.js';

const visit = visits();

const found = (more = {}) => ({
  ok: true,
  found: {
    submission_id: 'acme-old_v1',
    model_size: '1B',
    model_architecture: 'Llama',
    quantization: 'q8_0',
    memory_needed: { total: 1e9 },
    lengths: { context: 64 },
    plan: [],
    sample_input: 'Hi',
    ...more,
  },
});

it('drops the answer of a check whose model has changed, and lets a wait be ended', async () => {
  const { page, temporal } = await visit();
  const asked: { answer: (verdict: object) => void; left: AbortSignal }[] = [];
  temporal.dryRun.mockImplementation((_, left) => new Promise((answer) => asked.push({ answer, left })));
  await page.goto('/submit');
  await field(page, 'Model').fill('acme/old');
  await press(page, 'Check');
  await until('it is asked', () => asked[0]);
  await field(page, 'Model').fill('acme/new');
  await until('the page has left it', () => asked[0]!.left.aborted);
  asked[0]!.answer(found());

  temporal.workers.count = () => Promise.resolve(0);
  await press(page, 'Check');
  await sees(page, 'Waiting for a worker to inspect the model');
  await sees(page, 'No worker is answering');
  await until('it is asked again', () => asked[1]);
  expect(await page.getByText('acme-old_v1').count()).toBe(0);
  await press(page, 'Stop waiting');
  await until('the page has left it', () => asked[1]!.left.aborted);

  temporal.dryRun.mockResolvedValue(found({ submission_id: 'acme-new_v1' }));
  await press(page, 'Check');
  await sees(page, 'acme-new_v1');
  await field(page, 'Top k').fill('3');
  await page.getByText('acme-new_v1').waitFor({ state: 'detached' });
});

it('takes labels as they are meant, refuses a template with no message, and submits nothing on Enter', async () => {
  const { page, api, temporal } = await visit();
  temporal.dryRun.mockResolvedValue(found());
  await page.goto('/submit');
  await field(page, 'Model').fill('acme/model');
  await field(page, 'Model').press('Enter');
  await sees(page, 'would be a');
  expect(await api.list()).toEqual([]);

  await field(page, 'Labels').fill('tag=a\ntag=b');
  expect(await faultOf(page, 'Labels')).toMatch(/has tag twice/);
  await field(page, 'Labels').fill('team=blue, stage=two\nnote=a, b');

  expect(await field(page, 'Stopping words').getAttribute('placeholder')).toMatch(/^None with the model's own/);
  for (const choice of ['vicuna', 'custom', 'chatml', 'custom']) await field(page, 'Formatter').selectOption(choice);
  expect(await field(page, 'Stopping words').getAttribute('placeholder')).toBe('\\n');
  expect(await field(page, 'User template').inputValue()).toContain('<|im_start|>user');
  await field(page, 'User template').fill('User:\n');
  await press(page, 'Submit');
  expect(await faultOf(page, 'User template', { isFocused: true })).toMatch(/needs \{message\}/);
  await expectUsable(page, 'submit-templates');

  await field(page, 'User template').fill('User: {message}\n');
  for (const choice of ['vicuna', 'custom']) await field(page, 'Formatter').selectOption(choice);
  await field(page, 'Stopping words').fill('\\nUser:\n END ');
  await press(page, 'Submit');
  await page.waitForURL(/submissions\//);
  expect((await api.list()).map(({ request }) => request)).toMatchObject([
    {
      labels: { team: 'blue', stage: 'two', note: 'a, b' },
      formatter: { user_template: 'User: {message}\n' },
      generation_params: { stopping_words: ['\nUser:', ' END '] },
    },
  ]);
});

it('keeps a draft through Back and the end of the session, and never stores its token', async () => {
  const { page, api, signIn } = await visit();
  const key = () => api.createKey({ developer_uid: 'ines' });
  const { api_key, key_id } = await key();
  await signIn(api_key);
  await page.goto('/submit');
  await field(page, 'Model').fill('acme/draft');
  await field(page, 'Hub token').fill('hf_secret');
  await press(page, 'Capacity');
  await page.goBack();
  expect(await field(page, 'Hub token').inputValue()).toBe('hf_secret');
  expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('hf_secret');

  await api.revokeKey(key_id);
  await sees(page, 'Your session has ended');
  await page.reload();
  await field(page, 'API key').fill((await key()).api_key);
  await press(page, 'Sign in');
  expect(await field(page, 'Model').inputValue()).toBe('acme/draft');

  await press(page, 'Sign out');
  await field(page, 'API key').waitFor();
  expect(await page.evaluate('JSON.stringify(sessionStorage)')).toBe('{}');
});

it('makes one submission of a draft whose answer was lost, by the keyboard alone', async () => {
  const { page, api } = await visit();
  await page.goto('/');
  await tabTo(page, 'Submit a model', 'Enter');
  await tabTo(page, 'Model');
  await page.keyboard.type('acme/once');
  await loseAnswer(page, '/api/submissions');
  await tabTo(page, 'Submit', 'Enter');
  await sees(page, 'No answer came from the server');
  await tabTo(page, 'Name');
  for (const key of ['x', 'Backspace']) await page.keyboard.press(key);
  await tabTo(page, 'Submit', 'Enter');
  await page.waitForURL(/acme-once_v1/);
  expect(await api.list()).toHaveLength(1);
});

it('offers only the quantizations that can be served', async () => {
  const { page, temporal } = await visit({ hardware: { small: {}, large: { engine: 'vllm', gpus: 1 } } });
  const offered = () => field(page, 'Quantization').locator('option').allTextContents();
  await page.goto('/submit');
  await field(page, 'Model').fill('acme/model-GGUF');
  expect(await offered()).not.toContain('fp8');
  await field(page, 'Quantization').selectOption('q4_0');
  await field(page, 'Hardware class').selectOption('large');
  expect(await faultOf(page, 'Quantization')).toMatch(/takes none, fp8, w4a16, auto/);

  await field(page, 'Hardware class').selectOption('small');
  temporal.dryRun.mockResolvedValue(found({ quantization: 'f16' }));
  await press(page, 'Check');
  expect(await faultOf(page, 'Quantization', { isFocused: true })).toMatch(/keeps its own f16/);
  await field(page, 'Model').fill('/models/ready.gguf');
  expect(await faultOf(page, 'Quantization')).toMatch(/ready GGUF file, which keeps its own$/);
  await field(page, 'Quantization').selectOption('');
  expect(await offered()).toEqual(["The file's own"]);
});

it('resubmits what was not edited exactly as it was', async () => {
  const { page, api, add } = await visit();
  const formatter = {
    memory_template: '',
    prompt_template: '',
    bot_template: '{message}\r\n',
    user_template: '{message}\r\n',
    response_template: '',
    truncate_by_message: false,
  };
  const request = {
    model_repo: 'acme/model',
    labels: { args: 'a=1, b=2' },
    formatter,
    generation_params: { stopping_words: [], top_k: 3 },
  };
  await page.goto(`/submit?from=${await add(request)}`);
  await field(page, 'Top k').fill('');
  await press(page, 'Submit');
  await page.waitForURL(/_v2$/);
  expect((await api.get('acme-model_v2')).request).toEqual({ ...request, generation_params: { stopping_words: [] } });
});

import { expect, it } from 'vitest';
import { saying } from '../inference/site.js';
import { until } from '../support/until.js';
import { expectUsable, field, press, region, sees, tabTo, textOf } from './support.js';
import { visits } from './visit.js';

const visit = visits();

it('refuses a Cancel that is confirmed after the model was deployed, and a force that has a new user', async () => {
  const { page, api, add, move, temporal } = await visit();
  const id = await add({ model_repo: 'acme/late' });
  await page.goto(`/submissions/${id}`);
  await press(page, 'Cancel');
  await move(id, 'deployed');
  await sees(page, /^deployed$/);
  await press(page, 'Yes, go on');
  await sees(page, 'Nothing was done: its status has changed since this was asked, and it is now deployed.');
  await expectUsable(page, 'overtaken');
  await press(page, 'Close');

  await press(page, 'Pin');
  await sees(page, 'In use by the pin of admin');
  await press(page, 'Tear down');
  await press(page, 'Yes, go on');
  await sees(page, 'Tick this to go on');
  await page.getByLabel('Even though').check();
  await api.setAlias('production', id);
  await press(page, 'Yes, go on');
  await sees(page, 'it has come into use by the alias production');
  expect(temporal.signal).not.toHaveBeenCalled();

  await press(page, 'Close');
  await sees(page, /In use by .*the alias production/);
  await press(page, 'Tear down');
  expect(await page.getByLabel('Even though').isChecked()).toBe(false);
  await page.getByLabel('Even though').check();
  await press(page, 'Yes, go on');
  await sees(page, 'sent by admin');
  expect(temporal.signal.mock.lastCall![2].force_past.toSorted()).toEqual(['the alias production', 'the pin of admin']);

  await press(page, 'Unpin');
  await press(page, 'Yes, go on');
  await until('it is unpinned', async () => !(await api.get(id)).pinned);
});

it('asks before it stops measuring, says what came of that, and can measure again', async () => {
  const { page, says, measure, temporal, records } = await visit();
  const id = await says('Hi');
  await measure(id, 'safety', null, {});
  await page.goto(`/submissions/${id}`);
  await sees(page, 'preparing', 'Stages');
  expect(await textOf(page)).not.toMatch(/0 of 0/);
  await tabTo(page, 'Stop measuring', 'Enter');
  expect(temporal.signal).not.toHaveBeenCalled();
  await tabTo(page, 'Yes, go on', 'Enter');
  await sees(page, 'Cancel: sent by admin');

  const [, signal, { request_id, seen_phase }] = temporal.signal.mock.lastCall!;
  expect([signal, seen_phase]).toEqual(['cancel', 1]);
  const answer = { type: 'signal', signal, request_id, outcome: 'applied', actor: 'admin', source: 'slipway' } as const;
  await records.events.append(id, [{ ...answer, key: 'answer', message: 'Stopped measuring it.' }]);
  await page.getByRole('status').getByText('Stopped measuring it.').waitFor();
  await page.getByText('Cancel: sent by admin').waitFor({ state: 'detached' });
  await press(page, 'Profile');
  await sees(page, 'Profile: sent by admin');

  const progress = { done: 3, total: 4, unit: 'levels', seconds_left: 0.001 };
  await measure(id, 'profile', null, { progress });
  await sees(page, /^3 of 4 levels$/, 'Stages');
  await press(page, 'Scale');
  await field(page, 'Replicas').fill('3');
  await tabTo(page, 'Scale', 'Enter');
  await sees(page, 'Scale: sent by admin');
  expect(temporal.signal.mock.lastCall).toMatchObject([id, 'scale', { replicas: 3, seen_phase: 1 }]);
});

it('shows earlier results as earlier, each under its own labels', async () => {
  const { page, submit, records, at, move, measure, profile, says } = await visit();
  const id = await says('Hi');
  await profile(id, 3);
  await measure(id, 'profile', 'failed', {}, { latency_budget: 9, input_tokens: 7 });
  const judge = { type: 'moderations', name: 'The judge' };
  await measure(id, 'safety', 'done', { samples: 10, safe: 1, flagged: 9, judge });
  await measure(id, 'safety', 'failed', {}, { samples: 77 });
  await page.goto(`/submissions/${id}`);
  await sees(page, 'The newest profile failed: The engine died. These figures are of an earlier one', 'Profile');
  await sees(page, '100 tokens in', 'Profile');
  await sees(page, 'Within 2 s, in an earlier profile', 'Summary');
  await sees(page, 'The newest scoring failed: The engine died. These figures are of an earlier one');
  await sees(page, '1 not flagged, 9 flagged', 'Family-friendly score');
  await expectUsable(page, 'earlier');

  const { id: redeployed } = await submit();
  const first = await at(redeployed);
  await records.phases.beginStage(first, 'latency_check');
  await records.phases.saveRound(first, { passed: true, limit: 1, percentile: 70, rounds: [] }, []);
  for (const status of ['deployed', 'inactive', 'pending', 'inactive'] as const) await move(redeployed, status);
  await page.goto(`/submissions/${redeployed}`);
  await sees(page, 'passed earlier, in deployment 1', 'Latency check');
});

it('scores a text with its line breaks, and says if it was cut', async () => {
  const { page, deploy } = await visit();
  const id = await deploy(saying(), { model: { kind: 'classifier', scoring: { labels: ['good'] } } });
  const sent: unknown[] = [];
  await page.route('**/predict', (route) => {
    sent.push(route.request().postDataJSON().inputs);
    return route.fulfill({ json: { predictions: [{ scores: { good: 0.5311 }, truncated: true, input_tokens: 512 }] } });
  });
  await page.goto(`/submissions/${id}`);
  await field(page, 'Message').fill(' one\n\ttwo');
  for (const key of ['Shift+Enter', 'Enter']) await page.keyboard.press(key);
  await sees(page, 'good: 0.5311');
  await sees(page, 'The text was cut to fit, so this is the score of only 512 tokens');
  expect(sent).toEqual([' one\n\ttwo\n']);
});

it('stops a reply that hangs, says when one was cut, and keeps a long one within the page', async () => {
  const { page, deploy } = await visit();
  const long = `# Title\n\n**bold** [link](http://example.test) ${'x'.repeat(600)}\n${'- item\n'.repeat(60)}`;
  let heard = 0;
  const id = await deploy(
    (turn) => {
      if (++heard === 2) turn.token('Half a');
      if (heard < 3) return;
      turn.token(long);
      turn.finish({ stop_type: 'limit' });
    },
    { generation_params: { stopping_words: [], best_of: 1, max_input_tokens: 1024, max_output_tokens: 64 } },
  );
  await page.goto(`/submissions/${id}`);
  await field(page, 'Message').fill('Hello');
  await press(page, 'Send');
  await until('the engine has it', () => heard === 1);
  await press(page, 'Stop');
  await until('the message is back', async () => (await field(page, 'Message').inputValue()) === 'Hello');

  await press(page, 'Send');
  await sees(page, 'Half a', 'Chat');
  await press(page, 'Stop');
  await sees(page, 'The reply was stopped before its end');
  await field(page, 'Message').fill('More');
  await press(page, 'Send');
  await sees(page, /The reply was cut at \d+ tokens/);
  await page.reload();
  await sees(page, '**bold** [link]', 'Chat');
  expect(await region(page, 'Chat').locator('a, strong, h1').count()).toBe(0);
  await expectUsable(page, 'long-reply');
});

it('opens a model by any name that it has, and never chooses among several', async () => {
  const { page, api, add } = await visit();
  const first = await add({ model_repo: 'acme/story', model_name: 'Élan 100%' }, 'deployed');
  const second = await add({ model_repo: 'acme/story' }, 'deployed');
  await api.setAlias('production', second);
  for (const [name, id] of [
    ['production', second],
    [encodeURIComponent('elan 100%'), first],
  ]) {
    await page.goto(`/submissions/${name}`);
    await page.waitForURL(`**/submissions/${id}`);
  }
  await page.goto('/submissions/acme/story');
  await sees(page, first, 'Submissions of this repo');
  expect(await page.locator('tbody tr').count()).toBe(2);
  await page.goto('/submissions/nobody');
  await sees(page, 'No submission has the id, alias, name or repo "nobody"');
});

it('finds a repo behind many that only mention it, and lets no name hide it', async () => {
  const { api, add } = await visit();
  const ids = async (name) => (await api.named(name)).submissions.map(({ submission_id }) => submission_id);
  const named = await add({ model_repo: 'acme/first', model_name: 'ines' }, 'failed');
  for (let count = 0; count < 51; count++) await add({ model_repo: 'acme/other' }, 'failed', 'ines');
  expect(await ids('ines')).toEqual([named]);
  const lookalike = await add({ model_repo: 'acme/second', model_name: 'acme/first' }, 'failed');
  expect(await ids('acme/first')).toEqual([lookalike, named]);
});

it('speaks in words, dates its log, offers a developer no force, and deletes what has ended', async () => {
  const { page, api, add, signIn } = await visit();
  const used = await add({ model_repo: 'acme/used' }, 'deployed', 'ines');
  await api.setAlias('production', used);
  await signIn((await api.createKey({ developer_uid: 'ines' })).api_key);
  await page.goto(`/submissions/${used}`);
  await press(page, 'Tear down');
  await sees(page, 'That cannot be done while it is in use by the alias production');
  expect(await page.getByRole('dialog').locator('button, input').allTextContents()).toEqual(['Go back']);

  for (const [status, words] of [
    ['torndown', 'It is torn down'],
    ['failed', 'It has failed'],
  ] as const) {
    await page.goto(
      `/submissions/${await add({ model_repo: 'acme/over', generation_params: { top_k: 3 } }, status, 'ines')}`,
    );
    await sees(page, `${words}, and only a deployed model answers`);
  }
  await sees(page, /^\d+ \w+ \d{4}, \d\d:\d\d:\d\d$/, 'Log');
  await page.getByText('Its settings').click();
  await sees(page, 'Top k', 'Details');
  expect(await textOf(page)).not.toMatch(/[a-z]_(?!v\d)[a-z]|[{}]/);
  await press(page, 'Delete');
  await press(page, 'Yes, go on');
  await sees(page, 'acme-over_v1', 'Submissions');
  await expect(api.get('acme-over_v2')).rejects.toMatchObject({ code: 'deleted' });
});

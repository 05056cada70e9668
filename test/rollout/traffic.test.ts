import { describe, expect, it, vi } from 'vitest';
import { targetFor } from '../../inference/gateway/affinity.js';
import { Meter } from '../../inference/gateway/meter.js';
import { slipway } from '../cli/support.js';
import { openSite, saying } from '../inference/site.js';
import { tablesMentioning } from '../support/tables.js';
import { until } from '../support/until.js';

const many = <Value>(count: number, ask: (at: number) => Promise<Value>) =>
  Promise.all(Array.from({ length: count }, (_, at) => ask(at)));
const shareOf = (id: string, models: string[]) => models.filter((each) => each === id).length / models.length;
const user = (content: string) => ({ role: 'user', content }) as const;

/** One that an even split sends to `id`. */
const userOf = (id: string, ids: string[]) =>
  [...'abcdefghijklmnop'].find(
    (name) =>
      targetFor(
        name,
        ids.map((submission_id) => ({ submission_id, weight: 50 })),
      ) === id,
  );

async function open(answer = saying('new')) {
  const site = await openSite({ gateway: { max_queue: 1000 } });
  const old = await site.deploy(saying('old'));
  const next = await site.deploy(answer);
  await site.api.setAlias('live', old);
  const chat = (messages, more = {}) => site.openai.chat.completions.create({ model: 'live', messages, ...more });
  const split = (weight: number) =>
    site.api.setAlias('live', [
      { submission_id: old, weight: 100 - weight },
      { submission_id: next, weight },
    ]);
  /** As a worker would, once the gates are passed. */
  async function rollOut(steps = [50, 100]) {
    const { rollout_id } = await site.api.startRollout({ alias: 'live', submission_id: next, steps });
    await site.records.rollouts.advance({ rollout_id }, []);
    await site.gateway.catchUp();
  }
  const evidence = async () => (await site.gateway.meter.write(), (await site.api.rollout('live')).steps[0].evidence);
  return { ...site, old, next, chat, split, rollOut, evidence };
}

describe('a split alias', () => {
  it('keeps each user with one model, and takes none from a model whose share grows', async () => {
    const { chat, split, old, next, api } = await open();
    const modelsOf = (text: string) => many(200, async (at) => (await chat([user(text)], { user: `u${at}` })).model);
    expect(await split(20)).toMatchObject({ submission_id: old, split: [{ weight: 80 }, { weight: 20 }] });
    const before = await modelsOf('Hi');
    expect(shareOf(next, before)).toBeCloseTo(0.2, 0.7);
    expect(await modelsOf('Bye')).toEqual(before);
    await split(60);
    const after = await modelsOf('Hi');
    expect(shareOf(next, after)).toBeCloseTo(0.6, 0.6);
    expect(after.filter((model, at) => before[at] === next && model !== next)).toEqual([]);
    expect((await api.get(old)).used_by).toEqual(['the alias live']);
    expect(await api.rollBackAlias('live')).toMatchObject({
      split: [{ submission_id: old, weight: 80 }, { weight: 20 }],
    });
  });

  it.each([
    ['differently', (at: number) => [user(`Question ${at}`)]],
    ['alike', () => [user('Hi')]],
    ['with the same worked example', (at: number) => [user('1'), { role: 'assistant', content: 'old' }, user(`${at}`)]],
  ])('keeps conversations that open %s with their models, and still splits them', async (_, opening) => {
    const { chat, split, next } = await open();
    await split(50);
    const conversations = await many(60, async (at) => {
      const messages = opening(at);
      const models = new Set<string>();
      for (let turn = 0; turn < 3; turn++) {
        const { model, choices } = await chat(messages);
        models.add(model);
        messages.push(choices[0].message, user('Go on'));
      }
      return [...models];
    });
    expect(conversations.filter((models) => models.length > 1)).toEqual([]);
    expect(Math.abs(shareOf(next, conversations.flat()) - 0.5)).toBeLessThan(0.35);
  });

  it('refuses models of different kinds, and a move that was decided before another', async () => {
    const { api, deploy, old, next } = await open();
    const reward = await deploy(saying(''), { model: { kind: 'reward' } });
    const shares = [old, reward].map((submission_id) => ({ submission_id, weight: 1 }));
    await expect(api.setAlias('live', shares)).rejects.toThrow(
      `${old} is a chat model, and ${reward} is a reward model`,
    );
    await expect(api.setAlias('live', next, { after: 0 })).rejects.toThrow('someone has just moved it');
    await expect(api.startRollout({ alias: 'live', submission_id: reward })).rejects.toThrow('is a reward model');
    await expect(api.startRollout({ alias: 'new', submission_id: next })).rejects.toThrow('Set it instead');
  });
});

describe('in a rollout', () => {
  it('has the incumbent answer what the candidate fails before its first byte, on every route', async () => {
    const { api, openai, chat, rollOut, evidence, old } = await open(
      ({ response }) => void response.writeHead(500).end('no'),
    );
    await rollOut([99.9, 100]);
    const streamed = async (stream, textOf) => {
      let text = '';
      for await (const chunk of await stream) text += textOf(chunk) ?? '';
      return text;
    };
    const asked = { model: 'live', user: 'one' };
    expect([
      (await chat([user('Hi')], asked)).choices[0].message.content,
      await streamed(chat([user('Hi')], { ...asked, stream: true }), ({ choices }) => choices[0].delta.content),
      (await openai.completions.create({ ...asked, prompt: 'Hi' })).choices[0].text,
      await streamed(openai.responses.create({ ...asked, input: 'Hi', stream: true }), ({ delta }) => delta),
      (await api.chat('live', { user: 'one', chat_history: [] }, { onText: () => {} })).model_output,
    ]).toEqual(Array(5).fill('old'));
    expect((await evidence())[0]).toMatchObject({ candidate: { value: 1, count: 5 }, incumbent: { count: 0 } });
    expect((await api.usage({ by: ['model'] })).rows).toMatchObject([{ submission_id: old, requests: 5, failed: 0 }]);
  });

  it('counts a reply that breaks off, and does not count a bad request', async () => {
    const { api, chat, rollOut, evidence } = await open(({ token, response }) => (token('half'), response.end()));
    await rollOut([99.9, 100]);
    await expect(api.chat('live', { user: 'one', chat_history: [] }, { onText: () => {} })).rejects.toThrow(
      'broke off',
    );
    await expect(chat([user('Hi')], { user: 'one', best_of: 2 })).rejects.toThrow('no reward model');
    expect((await evidence())[0].candidate).toEqual({ value: 1, count: 1 });
  });

  it('counts a stream that stalls until its caller gives up', async () => {
    let stalled = () => {};
    const { api, chat, rollOut, evidence, old, next } = await open(({ token }) => (token('half'), stalled()));
    await rollOut([50, 100]);
    let slowest = 0;
    for (let count = 0; count < 20; count++) {
      const began = performance.now();
      await chat([user('Hi')], { user: userOf(old, [old, next]) });
      slowest = Math.max(slowest, performance.now() - began);
    }
    const leaving = new AbortController();
    stalled = () => setTimeout(() => leaving.abort(), 3 * slowest + 50);
    const asked = { user: userOf(next, [old, next]), chat_history: [] };
    await expect(api.chat('live', asked, { onText: () => {}, signal: leaving.signal })).rejects.toThrow();
    await until('it is counted as failed', async () => (await evidence())[0].candidate.value === 1);
  });

  it('is steered with no worker, keeps the alias from moving, and ends at a rollback', async () => {
    const { api, chat, rollOut, old, next } = await open();
    await api.startRollout({ alias: 'live', submission_id: next, steps: [99.9] });
    await expect(api.steerRollout('live', 'promote')).rejects.toThrow("has not passed the alias's gates");
    await rollOut();
    expect(await api.steerRollout('live', 'pause')).toMatchObject({ status: 'paused', weight: 99.9 });
    expect((await chat([user('Hi')], { user: 'one' })).model).toBe(next);
    await expect(api.setAlias('live', next)).rejects.toThrow('a rollout is under way');

    await expect(api.rollBackAlias('live', { after: 1 })).rejects.toThrow('A rollout to live has begun');
    expect(await api.rollBackAlias('live')).toMatchObject({
      submission_id: old,
      aborted: expect.stringMatching(/^rollout-/),
    });
    expect((await chat([user('Hi')], { user: 'one' })).model).toBe(old);
    await expect(api.steerRollout('live', 'resume')).rejects.toThrow('it has been rolled back. Aborted by admin');
    expect((await api.get(next)).used_by).toEqual([]);
  });

  it('writes no request before all that began ahead of it have ended', async () => {
    const written = [];
    const meter = new Meter({ add: ({ tallies }) => Promise.resolve(written.push(...tallies)) }, () => []);
    const begin = () => meter.begin({ rollout_id: 'r', step: 1 }, 'new', 0);
    const hung = begin();
    await meter.write();
    begin()({ seconds: 1, input_tokens: 1, output_tokens: 1 });
    await meter.write();
    expect(written).toEqual([]);
    hung('failed');
    await meter.write();
    expect(written).toMatchObject([{ failed: 1, answered: 1 }]);
  });

  it('gives up on a candidate that hangs, once it knows the pace of the incumbent', async () => {
    const { chat, rollOut, evidence, old, next } = await open(() => vi.advanceTimersByTime(60_000));
    await rollOut([50, 100]);
    await many(20, () => chat([user('Hi')], { user: userOf(old, [old, next]) }));
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    const { model } = await chat([user('Hi')], { user: userOf(next, [old, next]) }).finally(() => vi.useRealTimers());
    expect(model).toBe(old);
    expect((await evidence())[0].candidate).toEqual({ value: 1, count: 1 });
  });
});

describe('feedback', () => {
  it('finds the model from the id of any response, counts once, and stores no text', async () => {
    const { api, openai, chat, rollOut, evidence, next, root } = await open(saying('a private reply'));
    await rollOut([99.9, 100]);
    const asked = { model: 'live', user: 'one' };
    const ids = [
      (await chat([user('a private prompt')], asked)).id,
      (await openai.completions.create({ ...asked, prompt: 'a private prompt' })).id,
      (await openai.responses.create({ ...asked, input: 'a private prompt' })).id,
      (await api.chat('live', { user: 'one', chat_history: [] })).response_id,
    ];
    for (const response_id of ids)
      expect(await api.sendFeedback({ response_id, thumb: 'UP' })).toEqual({
        response_id,
        submission_id: next,
        score: 1,
      });
    await api.sendFeedback({ response_id: ids[0], thumb: 'down' });
    await api.sendFeedback({ response_id: ids[0].replace('chatcmpl', 'resp'), score: 0.2 });
    expect((await api.get(next)).feedback).toMatchObject({ count: 4, mean: 0.8 });
    expect((await evidence())[2]).toMatchObject({ verdict: 'not_measured', candidate: { count: 4, value: 0.8 } });
    expect(await tablesMentioning(`${root}/slipway.db`, 'a private')).toEqual([]);

    const forged = ids[0].replace(/-0{7}\d/, '-00000001');
    await expect(api.sendFeedback({ response_id: forged, score: 0 })).rejects.toMatchObject({ status: 404 });
    await expect(api.sendFeedback({ response_id: ids[0], score: 5 })).rejects.toMatchObject({ status: 400 });
  });
});

it('takes weights, limits and groups as people type them on the command line', async () => {
  const { api, old, next } = await open();
  const said = async (line: string) => {
    const { stdout, stderr } = await slipway(line.split(' '), { client: api });
    return stdout + stderr;
  };
  expect(await said(`alias set live ${old}=9, ${next}=1%`)).toContain(`leads to ${old} (90%) and ${next} (10%).`);
  expect(await said(`alias set live ${next}=10`)).toContain('Name each model that gets a share');
  expect(await said(`alias set live ${old} ${next}=10`)).toContain('Give each model its weight');
  expect(await said(`rollout live ${next}`)).toContain('the alias is split');
  expect(await said('rollout abort live')).toContain('rollouts abort live`?');
  await api.rollBackAlias('live');
  expect(await said(`rollout live ${next} --steps 50,10`)).toContain('must rise');
  await said(`rollout live ${next} --steps 10%,100% --wait none`);
  expect(await said('rollouts show live')).toMatch(/· 10%\n· 100%\n.*running at the gates/s);

  const [key] = /key_\w+/.exec(await said('keys create shop --models live --rate 5/s --expires 2999-01-31'));
  expect(await said(`keys update ${key} --no-rate`)).toContain('only live; expires 2999-01-31 23:59 UTC.');
  await api.chat(old, { chat_history: [] });
  expect(await said('usage --by Model')).toMatch(new RegExp(`^MODEL +REQUESTS.*\\n${old} +1 +0 `));
});

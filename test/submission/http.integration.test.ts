import { join } from 'node:path';
import { WorkflowNotFoundError } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { submissionEvent } from '../../domain/submission/events.js';
import { Rig } from '../support/rig.js';
import { tablesMentioning } from '../support/tables.js';
import { until } from '../support/until.js';

const rig = new Rig();

beforeAll(() => rig.open());
afterAll(() => rig.close());

async function call(method: string, path: string, body?: string, headers: Record<string, string> = {}) {
  const usual = { authorization: `Bearer ${apiKeyOf(rig.home)}`, 'content-type': 'application/json' };
  const response = await fetch(rig.url + path, { method, body, headers: { ...usual, ...headers } });
  return { status: response.status, body: JSON.parse(await response.text()) };
}

const deletionsFinish = () =>
  until('every deletion is finished', async () => (await rig.records.deletions.unfinished(1)).length === 0);

it('describes every route, and all but the health check refuse a missing or wrong key', async () => {
  const { body: document } = await call('GET', '/openapi.json', undefined, { authorization: '' });
  const submit = document.paths['/api/submissions'].post;
  expect(
    submit.requestBody.content['application/json'].schema.properties.generation_params.properties.top_p,
  ).toMatchObject({ maximum: 1 });
  expect(submit.responses[201].content['application/json'].schema.required).toContain('throughput_3p7s');

  const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.keys(methods as object).map((method) => [method.toUpperCase(), path.replace('{id}', 'x')] as const),
  );
  expect(routes).toContainEqual(['POST', '/models/x/chat']);
  for (const [method, path] of routes) {
    for (const authorization of ['', 'Bearer wrong']) {
      expect([path, (await call(method, path, undefined, { authorization })).status]).toEqual([
        path,
        path === '/healthz' ? 200 : 401,
      ]);
    }
  }
});

describe('a malformed request', () => {
  it('gets every fault at once, and leaves no record', async () => {
    const request = { model_repo: 'a/b/c', quantisation: 'q8_0', generation_params: { temprature: 1, top_p: 2 } };
    const { status, body } = await call('POST', '/api/submissions', JSON.stringify(request));
    expect(status).toBe(400);
    expect(body.error.faults.map(({ key }) => key).sort()).toEqual([
      'generation_params.temprature',
      'generation_params.top_p',
      'model_repo',
      'quantisation',
    ]);
    expect(await rig.api.list()).toEqual([]);
  });

  it.each([
    ['POST', '/api/submissions', '{"model_repo"', 400],
    ['POST', '/api/submissions', '[]', 400],
    ['POST', '/api/submissions', '', 400],
    ['POST', '/api/submissions', `"${'x'.repeat(2e6)}"`, 413],
    ['GET', '/api/submissions?status=gone', undefined, 400],
    ['GET', '/api/submissions/%zz', undefined, 400],
    ['GET', "/api/submissions/x'%20or%201=1", undefined, 404],
    ['POST', '/api/submissions/nothing/cancel', '', 404],
    ['GET', '/nowhere', undefined, 404],
  ])('%s %s gets a clean error', async (method, path, body, expected) => {
    const answer = await call(method, path, body);
    expect(answer).toMatchObject({ status: expected, body: { error: { code: expect.any(String) } } });
    expect(answer.body.error.message).not.toMatch(/\n\s+at /);
  });
});

it('numbers racing submissions without a gap or a repeat', async () => {
  const records = await Promise.all(Array.from({ length: 8 }, () => rig.api.submit({ model_repo: 'acme/Race' })));
  expect(records.map(({ submission_id }) => submission_id).sort()).toEqual(
    [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `acme-race_v${n}`),
  );
});

it('makes one submission from requests with one idempotency key, and refuses the key for another request', async () => {
  const body = JSON.stringify({ model_repo: 'acme/once', labels: { a: 'b' } });
  const answers = await Promise.all(
    [1, 2, 3, 4].map(() => call('POST', '/api/submissions', body, { 'idempotency-key': 'k' })),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 201]);
  expect(await rig.api.list({ model_repo: 'acme/once' })).toHaveLength(1);
  await expect(rig.api.submit({ model_repo: 'acme/other' }, 'k')).rejects.toMatchObject({
    code: 'idempotency_conflict',
  });
});

it("fails a submission whose id is another database's run, and lets the next version through", async () => {
  await rig.temporal.workflow.start('submission', { workflowId: 'acme-taken_v1', taskQueue: 'elsewhere' });
  const first = await rig.api.submit({ model_repo: 'acme/taken' });
  expect(first).toMatchObject({ status: 'failed', status_reason: expect.stringContaining('database setting') });
  expect(await rig.api.resubmit(first.submission_id)).toMatchObject({ status: 'pending' });

  // Deleting the record must neither end that run, nor make it look like a sign of a restore.
  await rig.reaches('acme-taken_v2', 'failed');
  await rig.api.delete(first.submission_id);
  await deletionsFinish();
  expect((await rig.temporal.workflow.getHandle(first.submission_id).describe()).status.name).toBe('RUNNING');
  expect(await rig.records.pause.unknownAmong([{ key: `workflow ${first.submission_id}` }])).toHaveLength(1);
});

it('resubmits as the next version, filters by label and status, and pages', async () => {
  const labels = { 'team/a': `x='1' "or" y` };
  const first = await rig.api.submit({ model_repo: 'acme/again', model_name: 'one', labels });
  const second = await rig.api.resubmit(first.submission_id, { model_name: 'two' });
  expect(second).toMatchObject({ submission_id: 'acme-again_v2', model_name: 'two', labels });
  for (const { submission_id } of [first, second]) await rig.reaches(submission_id, 'failed');

  const found = await rig.api.list({ labels, status: ['failed', 'deployed'] });
  expect(found.map(({ model_name }) => model_name)).toEqual(['two', 'one']);
  expect(await rig.api.list({ labels, status: ['pending'] })).toEqual([]);
  const page = await call('GET', '/api/submissions?model_repo=acme/again&limit=1');
  const next = await call('GET', `/api/submissions?model_repo=acme/again&limit=1&before=${page.body.next}`);
  expect(next.body).toMatchObject({ submissions: [{ model_name: 'one' }], next: null });
});

it('serves a log that a follower reads whole and in order, across a restart of the server', async () => {
  rig.engineRules({ holdStart: true });
  const id = await rig.submit();
  const followed = (async () => {
    const events = [];
    for await (const page of rig.api.follow(id)) events.push(...page.events);
    return events;
  })();
  await rig.logs(id, /^Starting llama/);
  expect(await rig.stop('server', 'SIGTERM')).toBe(0);
  rig.engineRules({});
  await rig.start('server');
  await rig.reaches(id, 'deployed');
  await rig.api.signal(id, 'teardown');

  const events = await followed;
  expect(events).toEqual(await rig.events(id));
  expect(events.map((event) => submissionEvent.parse(event))).toEqual(events);
  expect(events.at(-1)).toMatchObject({ type: 'status', status: 'torndown' });
});

it('fits a long conversation into the input limit, keeping its newest message', async () => {
  const id = await rig.deploy({ generation_params: { max_input_tokens: 200 } });
  const chat_history = Array.from({ length: 501 }, (_, n) => ({
    sender: n % 2 ? 'Assistant' : 'User',
    message: `é${n} 🙂 \ud800`,
  }));
  const { model_input } = await rig.api.chat(id, { memory: 'Be brief.', chat_history });
  expect(model_input).toMatch(/Be brief\..*é500 🙂/s);
  expect(model_input).not.toContain('é400 ');
  expect(rig.engineSaw(id, 'request').at(-1).body.prompt.length).toBeLessThanOrEqual(200);
});

it('deletes an ended submission with its artifact and histories, and changes no rating', async () => {
  const model_repo = await rig.newRepo();
  const id = await rig.deploy({ model_repo });
  const { artifact } = (await rig.records.submissions.get(id)).inspected;
  await expect(rig.api.delete(id)).rejects.toMatchObject({ status: 409 });
  // Two runs of one child, of which only the newest can be asked for by its id.
  for (let runs = 0; runs < 2; runs++) {
    await (
      await rig.temporal.workflow.start('profile', { workflowId: `${id}-profile`, taskQueue: 'none' })
    ).terminate();
  }
  // Temporal's Cancel leaves the artifact cached.
  await rig.temporal.workflow.getHandle(id).cancel();
  await rig.reaches(id, 'cancelled');
  expect(rig.stored()).toContain(artifact);
  const rows = ['model_a', 'model_a', 'model_b'].flatMap((winner, n) => [
    `x${n},x,${id},${winner}`,
    `y${n},${id},y,${winner}`,
  ]);
  const importBattles = () =>
    rig.api.importBattles(['battle_id,model_a,model_b,winner', ...rows].join('\n'), { name: 'b.csv' });
  await importBattles();
  const ratings = async () =>
    (await rig.api.leaderboard({ min_battles: 1 })).rows.map((row) => [
      row.submission_id,
      row.celo_rating,
      row.num_battles,
    ]);
  const before = await ratings();
  expect(before).toHaveLength(3);

  await expect((await rig.clientFor('stranger')).delete(id)).rejects.toMatchObject({ status: 403 });
  await expect(rig.api.delete('never_v1')).rejects.toMatchObject({ status: 404 });
  expect(await rig.api.delete(id)).toMatchObject({ outcome: 'deleted' });
  expect(await rig.api.delete(id)).toMatchObject({ outcome: 'unchanged' });
  await expect(rig.api.get(id)).rejects.toMatchObject({ status: 404, code: 'deleted' });
  const others = before.filter(([name]) => name !== id);
  expect(await ratings()).toEqual(others);
  await rig.restart('server', 'SIGKILL');
  expect(await ratings()).toEqual(others);
  expect(await importBattles()).toMatchObject({ imported: 0 });

  await deletionsFinish();
  for (const workflowId of [id, `convert-${artifact}`])
    await expect(rig.temporal.workflow.getHandle(workflowId).describe()).rejects.toThrow(WorkflowNotFoundError);
  for await (const { workflowId } of rig.temporal.workflow.list()) expect(workflowId).not.toContain(id);
  expect(rig.stored()).not.toContain(artifact);
  expect(await tablesMentioning(join(rig.home, 'slipway.db'), id, model_repo)).toEqual(['deletions']);
  expect(await rig.records.pause.get()).toBeNull();
});

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { freePort } from '../../adapters/system/ports.js';
import { metricsAt } from '../support/metrics.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const SECRET = `whsec_${Buffer.from('a secret that only this test has').toString('base64')}`;
const SLACK_PATH = '/services/T0/token-in-the-address';
const rig = new Rig();
const received: { path: string; headers: Record<string, string>; body: string }[] = [];
const sentTo = (path: string) => received.filter((each) => each.path === path);
const receiver = createServer((request, response) => {
  const path = request.url!;
  text(request).then((body) => {
    received.push({ path, headers: request.headers as Record<string, string>, body });
    if (path === '/hangs') return;
    const status = { '/flaky': sentTo(path).length === 1 ? 503 : 200, '/gone': 410, '/moved': 307, '/down': 500 }[path];
    response.writeHead(status ?? 200, { location: '/elsewhere' }).end('ok');
  }, console.error);
});
let id: string, address: string, sdkPort: number;

const scrape = () => metricsAt(rig.url, apiKeyOf(rig.home));

function ask(url: string, key: string, model: string) {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  const body = JSON.stringify({ model, prompt: 'Hello', max_tokens: 2 });
  return fetch(`${url}/v1/completions`, { method: 'POST', headers, body }).then(({ status }) => status);
}

beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  address = `127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  sdkPort = await freePort('127.0.0.1');
  const hook = (name: string, ...statuses: string[]) => ({
    name,
    url: `http://${address}/${name}`,
    secret_env: 'HOOK_SECRET',
    ...(statuses.length > 0 && { statuses }),
  });
  const webhooks = [
    hook('all'),
    ...['flaky', 'hangs', 'gone', 'moved', 'down'].map((name) => hook(name, 'pending')),
    { name: 'slack', url_env: 'SLACK_URL', format: 'slack', statuses: ['inactive'] },
  ];
  await rig.open(
    {
      webhooks,
      outage_timeout: '3s',
      worker: { metrics_port: sdkPort },
      capacity: { engines: 2 },
      server: { public_url: 'https://slipway.example/' },
      latency_check: { rule: 'best_round', requests: 1 },
    },
    { HOOK_SECRET: SECRET, SLACK_URL: `http://${address}${SLACK_PATH}` },
  );
  id = await rig.deploy({ labels: { run: 'one' }, generation_params: { max_output_tokens: 4 } });
});

afterAll(async () => {
  await rig.close();
  receiver.close().closeAllConnections();
});

it('signs each change of status, while a receiver that hangs holds up nothing', async () => {
  await until('both changes are told', () => sentTo('/all').length === 2 && sentTo('/hangs').length > 0);
  const told = sentTo('/all').map(({ body, headers }) => new Webhook(SECRET).verify(body, headers));
  const data = { submission_id: id, labels: { run: 'one' }, url: `https://slipway.example/submissions/${id}` };
  for (const status of ['pending', 'deployed']) {
    expect(told).toContainEqual(
      expect.objectContaining({ type: `submission.${status}`, data: expect.objectContaining({ ...data, status }) }),
    );
  }
});

it('tries again with the same message, and says in the log when it gives up', async () => {
  await until('the second try', () => sentTo('/flaky').length === 2);
  const [first, second] = sentTo('/flaky').map(({ headers, body }) => [headers['webhook-id'], body]);
  expect(second).toEqual(first);
  await rig.logs(id, /webhook flaky was not told of pending: it answered 503\. Trying again/);
  await rig.logs(id, /webhook gone .* 410\. Gave up/);
  await rig.logs(id, /webhook moved .* redirects are not followed\. Gave up/);
  await rig.logs(id, /webhook down .* 500\. Gave up/);
  expect(['/gone', '/moved', '/elsewhere'].map((path) => sentTo(path).length)).toEqual([1, 1, 0]);
  expect(await rig.lines(id, /webhook down/)).toHaveLength(2);
});

it('serves the figures of the run, every metric that an alert names, and those of the SDK', async () => {
  expect((await fetch(`${rig.url}/metrics`)).status).toBe(401);
  const key = apiKeyOf(rig.home);
  expect([await ask(rig.url, key, id), await ask(rig.url, key, 'nobody')]).toEqual([200, 404]);
  const [metrics] = await Promise.all([scrape(), scrape()]);
  const convert = (await rig.api.get(id)).stages.find(({ name }) => name === 'convert')!;
  expect(metrics).toMatchObject({
    slipway_records_up: 1,
    slipway_workers: 1,
    'slipway_submissions{status="deployed"}': 1,
    'slipway_status_changes_total{status="deployed"}': 1,
    'slipway_stage_outcomes_total{stage="deploy",outcome="done"}': 1,
    'slipway_stage_duration_seconds_sum{stage="convert"}': convert.seconds,
    'slipway_slots_held{kind="slot"}': 1,
    'slipway_queue_length{kind="slot"}': 0,
    'slipway_capacity_used{resource="engines"}': 1,
    'slipway_capacity_limit{resource="engines"}': 2,
    [`slipway_gateway_requests_total{submission_id="${id}",outcome="ok"}`]: 1,
    'slipway_gateway_requests_total{submission_id="",outcome="not_found"}': 1,
    [`slipway_gateway_request_duration_seconds_count{submission_id="${id}"}`]: 1,
    [`slipway_gateway_in_flight{submission_id="${id}"}`]: 0,
  });
  expect(metrics.slipway_webhooks_undelivered_total).toBeGreaterThanOrEqual(3);

  const { groups } = parse(readFileSync(new URL('../../deploy/prometheus/alerts.yaml', import.meta.url), 'utf8'));
  const named = JSON.stringify(groups).match(/slipway_\w+/g)!;
  expect(Object.keys(metrics).map((name) => name.split('{')[0])).toEqual(expect.arrayContaining(named));
  expect(await (await fetch(`http://127.0.0.1:${sdkPort}/metrics`)).text()).toMatch(/^temporal_activity_execution/m);
});

it('escapes the text for Slack, drops the series of a model that has gone, and counts what is reclaimed', async () => {
  await rig.api.signalAndWait(id, 'deactivate', { reason: '<!channel> & all' });
  const { body } = await until('Slack is told', () => sentTo(SLACK_PATH)[0]);
  expect(JSON.parse(body).text).toContain(`<https://slipway.example/submissions/${id}|${id}> is inactive: `);
  expect(JSON.parse(body).text).toContain('&lt;!channel&gt; &amp; all');
  await until(
    'its series are gone',
    async () => !Object.keys(await scrape()).some((name) => name.includes('_gateway_') && name.includes(id)),
  );

  await rig.temporal.workflow.getHandle(id).terminate();
  await until('it is counted', async () => (await scrape())['slipway_reclaimed_total{kind="submission"}']! > 0);
});

it("sends webhooks while the reconciler's Schedule is paused", async () => {
  const schedule = rig.temporal.schedule.getHandle('slipway-reconciler');
  await schedule.pause();
  await until('no run of the reconciler is left', async () => {
    const { runningActions } = (await schedule.describe()).info;
    for (const { workflow } of runningActions) {
      await rig.temporal.workflow
        .getHandle(workflow.workflowId)
        .terminate()
        .catch(() => undefined);
    }
    return runningActions.length === 0;
  });
  const other = await rig.submit({ model_repo: `${rig.home}/no-such-folder` });
  await until('its failure is told', () =>
    sentTo('/all').some(({ body }) => body.includes(other) && body.includes('submission.failed')),
  );
});

it('logs JSON with the submission id, and keeps addresses and secrets out of logs and histories', async () => {
  const [pending] = await rig.events(id);
  const kept = [JSON.stringify(await rig.events(id))];
  const inactive = (await rig.events(id)).find((event) => event.type === 'status' && event.status === 'inactive')!;
  for (const name of [`flaky-${pending!.cursor}`, `down-${pending!.cursor}`, `slack-${inactive.cursor}`]) {
    const history = await rig.temporal.workflow.getHandle(`webhook-${name}`).fetchHistory();
    const input = history.events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads![0]!.data!;
    expect(Object.keys(JSON.parse(Buffer.from(input).toString()))).toEqual(['webhook', 'submission_id', 'cursor']);
    kept.push(
      JSON.stringify(history, (key, value) => (key === 'data' ? Buffer.from(value, 'base64').toString() : value)),
    );
  }
  expect(await rig.stop('worker', 'SIGTERM')).toBe(0);

  const output = rig.outputOf('worker') + rig.outputOf('server');
  const lines = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  for (const fields of [{ status: 'deployed' }, { status: 'failed' }, { level: 'warn', webhook: 'gone' }]) {
    expect(lines).toContainEqual(expect.objectContaining({ submission_id: id, ...fields }));
  }
  for (const secret of [SECRET.slice(6), SLACK_PATH, address, apiKeyOf(rig.home)]) {
    expect(output + kept.join()).not.toContain(secret);
  }
});

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { slipway } from '../cli/support.js';
import { Rig } from '../support/rig.js';
import { makeScripted } from '../support/scripted.js';
import { until } from '../support/until.js';
import { modelSaying, ticketsOf, writeTickets } from './support.js';

// One team's afternoon: each test goes on where the one before stopped.
const rig = new Rig();
const posted = [];
let outages = 0;
const service = createServer((request, response) => {
  const answer = (body) => {
    if (outages-- > 0) return response.writeHead(503).end();
    posted.push({ ...body, key: request.headers.authorization });
    response.end(JSON.stringify({ score: body.reply === body.expected ? 0.5 : 0 }));
  };
  json(request).then(answer, () => response.destroy());
});
const folders: Record<string, string> = {};
const ids: Record<string, string> = {};
const tickets = writeTickets(rig.root, 'tickets.jsonl', { bug: 75, billing: 25 });

async function run(line: string, exit = 0) {
  const env = { SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) };
  const { code, stdout, stderr } = await slipway(line.split(' '), { env, cwd: rig.root });
  expect(code, `${line}\n${stdout}${stderr}`).toBe(exit);
  return line.includes('--json') ? JSON.parse(stdout) : stdout + stderr;
}
const scoreOn = async (id: string, set: string, more: object = {}, client = rig.api) =>
  (await client.compared((await client.startComparison({ on: set, models: [id], ...more })).comparison_id)).rows[0];
const asked = (id: string) => rig.engineSaw(id, 'request').length;
/** As its present engine counts. */
const nextRequest = (id: string) => rig.engineSaw(id, 'request').at(-1).number + 1;

beforeAll(async () => {
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const scorers = { ours: { url: `http://127.0.0.1:${service.address().port}`, api_key_env: 'SCORER_KEY' } };
  await rig.open(
    {
      capacity: { engines: 2 },
      store_keep: '1ms',
      quality_check: 'off',
      latency_check: { rule: 'best_round', requests: 1 },
      evaluation: { scorers },
    },
    { SCORER_KEY: 'secret' },
  );
  for (const answer of ['bug', 'billing', 'spam']) folders[answer] = await modelSaying(rig.root, answer);
});
afterAll(() => (service.close(), rig.close()));

test('three folders pass through two slots, the worst is stopped early, and only the best stays deployed', async () => {
  const result = await run(
    `compare ${folders.spam} ${folders.bug} --baseline ${folders.billing} --on ${tickets} --report report.md --json`,
  );
  [ids.bug, ids.billing, ids.spam] = result.rows.map(({ submission_id }) => submission_id);
  expect(result).toMatchObject({ on: 'tickets@1', scorer: 'normalized', recommended: ids.bug, baseline: ids.billing });
  expect(result.rows).toMatchObject([
    {
      score: 0.75,
      examples: 100,
      verdict: 'better',
      difference: { mean: 0.5 },
      quantization: 'q8_0',
      latency: expect.any(Number),
    },
    { score: 0.25, examples: 100, verdict: 'baseline' },
    { score: 0, failed: 0 },
  ]);
  await Promise.all([
    rig.reaches(ids.bug, 'deployed'),
    rig.reaches(ids.billing, 'inactive'),
    rig.reaches(ids.spam, 'inactive'),
  ]);
  const report = readFileSync(join(rig.root, 'report.md'), 'utf8');
  expect(report).toMatch(/^\*\*Ship .*\n\n\| Model \| Score .*\| 75% \(65\.7% to 82\.5%\) \| \+50 points/s);
  expect(report).not.toContain('Private');
  expect(await run('list')).toMatch(/EVALUATIONS.*QUANT\..*tickets 75%.*q8_0/s);

  const worse = await rig.api.comparedExamples(result.comparison_id, { model: ids.bug, only: 'worse', limit: 1 });
  expect(worse).toMatchObject({
    count: 25,
    examples: [{ expected: 'billing', answer: { text: 'bug', score: 0 }, other: { text: 'billing', score: 1 } }],
  });
});

test('the same folders again are not submitted or asked again, and keeping the baseline exits with 1', async () => {
  const before = [asked(ids.bug), asked(ids.billing), (await rig.api.list()).length];
  expect(await run(`compare ${folders.billing} --baseline ${ids.bug} --on tickets`, 1)).toContain(`Keep ${ids.bug}`);
  expect(await scoreOn(ids.billing, 'tickets', { scorer: 'regex:^bil' })).toMatchObject({
    score: 1,
    status: 'inactive',
  });
  expect([asked(ids.bug), asked(ids.billing), (await rig.api.list()).length]).toEqual(before);
});

test('an alias refuses a model that is worse, but not a rollback to it', async () => {
  await run(`alias set production ${ids.bug}`);
  await run('alias require production --on tickets --margin 0.1');
  await rig.api.signalAndWait(ids.billing, 'redeploy');
  await rig.reaches(ids.billing, 'deployed');
  await expect(rig.api.setAlias('production', ids.billing)).rejects.toMatchObject({ code: 'unproven' });
  expect(await run(`alias set production ${ids.billing}`, 2)).toMatch(/differs by -50\s+points/);
  await expect(rig.api.removeExamples('tickets')).rejects.toThrow('production requires');

  await run(`alias set staging ${ids.billing}`);
  await run('alias require staging --on tickets --scorer contains');
  await expect(rig.api.setAlias('staging', ids.bug)).rejects.toThrow('has not been evaluated');
  await run(`alias set staging ${ids.bug}`);
  await run('alias rollback staging');
  await run('alias remove staging');
  await run('alias remove production');
  await expect(rig.api.setAlias('production', ids.billing)).rejects.toMatchObject({ code: 'unproven' });
  await run(`alias set production ${ids.bug}`);
  await rig.api.signalAndWait(ids.billing, 'deactivate');
});

test('a request that fails counts as wrong, is shown, and is the only one to be asked again', async () => {
  await rig.api.addExamples('bugs', ticketsOf({ bug: 10 }));
  rig.engineRules({ failRequests: [nextRequest(ids.bug) + 1] });
  expect(await scoreOn(ids.bug, 'bugs')).toMatchObject({ score: 0.9, examples: 10, failed: 1 });
  rig.engineRules({});
  await run('alias require production --on bugs --margin 1');
  await scoreOn(ids.billing, 'bugs');
  await rig.api.signalAndWait(ids.billing, 'redeploy');
  await rig.reaches(ids.billing, 'deployed');
  await expect(rig.api.setAlias('production', ids.billing)).rejects.toThrow('would lower the bar');
  await rig.api.signalAndWait(ids.billing, 'deactivate');
  const before = asked(ids.bug);
  expect(await run(`evaluate production --on bugs`)).toContain('scores 100% (72.2% to 100%) by normalized');
  expect(asked(ids.bug) - before).toBe(1);
  expect(await scoreOn(ids.bug, 'bugs', { max_tokens: 1 })).toMatchObject({ score: 0, failed: 10 });
});

test('it goes on after its worker and its engine are killed, and asks for nothing twice but what was in flight', async () => {
  await rig.api.addExamples('many', ticketsOf({ bug: 45, billing: 15 }));
  const before = asked(ids.bug);
  rig.engineRules({ holdFrom: nextRequest(ids.bug) + 29 });
  const scoring = scoreOn(ids.bug, 'many');
  await until('half are answered', async () => (await rig.api.get(ids.bug)).evaluations.many?.examples === 29);
  await rig.stop('worker', 'SIGKILL');
  process.kill(rig.engines(ids.bug)[0].pid, 'SIGKILL');
  rig.engineRules({});
  await rig.start('worker');
  expect(await scoring).toMatchObject({ score: 0.75, examples: 60, failed: 0 });
  expect(asked(ids.bug) - before).toBeLessThanOrEqual(60 + 4);
});

test("the operator's service, a judge, a reward model and the likelihood score", async () => {
  outages = 1;
  expect(await scoreOn(ids.bug, 'bugs', { scorer: 'http:ours' })).toMatchObject({ score: 0.5, failed: 0 });
  expect(posted[0]).toMatchObject({
    messages: [{ role: 'user' }],
    reply: 'bug',
    expected: 'bug',
    key: 'Bearer secret',
  });
  await expect(scoreOn(ids.bug, 'bugs', { scorer: 'http:http://127.0.0.1:1' })).rejects.toThrow('has no http://');

  rig.hub.addRepo('acme/judge', await makeScripted(rig.root, { says: [Buffer.from('{"grade":4}'), '<|im_end|>'] }));
  const judge = await rig.deploy({ model_repo: 'acme/judge' });
  expect(await scoreOn(ids.bug, 'bugs', { scorer: { type: 'judge', model: judge, rubric: 'Is right' } })).toMatchObject(
    { score: 0.75, failed: 0 },
  );
  await rig.api.signalAndWait(judge, 'teardown');

  const reward = await rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) });
  expect(await scoreOn(ids.bug, 'bugs', { scorer: `reward:${reward}` })).toMatchObject({
    score: expect.any(Number),
    failed: 0,
  });
  await rig.api.signalAndWait(reward, 'teardown');
  const { score, failed } = await scoreOn(ids.bug, 'bugs', { scorer: 'likelihood' });
  expect([score < 0, failed]).toEqual([true, 0]);
});

test("a set, its answers and its comparisons are its owner's and the admins'", async () => {
  const ada = await rig.clientFor('ada');
  const bo = await rig.clientFor('bo');
  await ada.addExamples('secret', ticketsOf({ bug: 2 }));
  expect(await ada.addExamples('secret', ticketsOf({ bug: 2 }))).toMatchObject({ version: 1 });
  expect(await ada.addExamples('secret', ticketsOf({ bug: 3 }))).toMatchObject({ version: 2 });
  const { comparison_id } = await ada.startComparison({ on: 'secret@1', models: [ids.bug, ids.spam] });
  // She may not deploy another's model.
  expect((await ada.compared(comparison_id)).rows).toMatchObject([
    { score: 1, examples: 2 },
    { score: null, note: expect.stringContaining('inactive') },
  ]);

  expect([await bo.listExamples(), await bo.listComparisons()]).toEqual([[], []]);
  await expect(bo.comparedExamples(comparison_id, { model: ids.bug, only: 'lowest' })).rejects.toMatchObject({
    status: 404,
  });
  for (const on of ['ada/secret', 'admin/tickets', 'tickets'])
    await expect(scoreOn(ids.bug, on, {}, bo)).rejects.toThrow('There is no set');
  await expect(bo.removeExamples('ada/secret')).rejects.toThrow('There is no set');
  await expect(bo.aliasRequirement('production')).rejects.toMatchObject({ status: 403 });
  const history = await rig.temporal.workflow.getHandle(comparison_id).fetchHistory();
  expect(
    JSON.stringify([
      await bo.get(ids.bug),
      await rig.events(ids.bug),
      history,
      rig.outputOf('worker'),
      rig.outputOf('server'),
    ]),
  ).not.toContain('Private');

  await rig.api.removeExamples('ada/secret@1');
  expect([(await ada.listExamples()).length, await ada.listComparisons()]).toEqual([1, []]);
});

test('a comparison that is cancelled gives back what it deployed', async () => {
  rig.engineRules({ holdFrom: 3 });
  const { comparison_id } = await rig.api.startComparison({ on: 'many', models: [ids.spam] });
  await until('it is being asked', async () => (await rig.api.get(ids.spam)).evaluations.many?.examples > 0);
  await run(`comparisons cancel ${comparison_id}`);
  rig.engineRules({});
  expect((await rig.reaches(ids.spam, 'inactive')).evaluations.many).toMatchObject({ score: null, outcome: 'failed' });
});

test('quantization: auto keeps the smallest that is shown to be within the bound', async () => {
  const folder = await modelSaying(rig.root, 'bug ');
  const record = await run(`submit ${folder} --quantization auto --on tickets --wait all --json`);
  expect(record).toMatchObject({
    status: 'deployed',
    quantization: 'q4_0',
    quantization_trials: [{ quantization: 'q4_0', kept: true }],
    evaluations: { tickets: { score: 0.75 } },
  });
  await rig.api.signalAndWait(record.submission_id, 'teardown');

  // Ten examples cannot show that.
  const unproven = await run(`submit ${folder} --quantization auto --on bugs --json`);
  expect(unproven.quantization_trials.map(({ quantization, kept }) => `${quantization} ${kept}`).join()).toBe(
    'q4_0 false,q4_k_m false,q5_k_m false,q6_k false,q8_0 false,f16 true',
  );
  expect(await run(`status ${unproven.submission_id}`)).toMatch(
    /q8_0 .*not kept .*does not rule out a loss of 5 points/,
  );
  await until('its trials are gone', async () =>
    (await rig.api.list({ status: ['pending', 'deployed', 'inactive'] })).every(({ labels }) => !labels.trial_for),
  );
});

test('models whose quantization is auto are compared through one free slot', async () => {
  const [deployed] = await rig.api.list({ status: ['deployed'] });
  await rig.api.signalAndWait(deployed.submission_id, 'teardown');
  const both = [await modelSaying(rig.root, 'Billing'), await modelSaying(rig.root, 'Bug')];
  const { rows } = await run(`compare ${both.join(' ')} --quantization auto --on many --json`);
  expect(rows).toMatchObject([
    { verdict: 'better', quantization: 'q4_0' },
    { verdict: 'worse', quantization: 'q4_0' },
  ]);
  await rig.reaches(rows[0].submission_id, 'deployed');
});

test('with no examples auto goes by the quality check, and the settings can name a set for every model', async () => {
  await rig.tearDownAll();
  await rig.api.addExamples('bugs', ticketsOf({ bug: 10 }));
  const { quantization, quantization_trials: trials } = await rig.api.get(await rig.deploy({ quantization: 'auto' }));
  const kept = trials.at(-1);
  expect(kept).toMatchObject({ quantization, kept: true });
  expect((await rig.api.get(kept.submission_id)).quality_check).toMatchObject({ passed: true, reason: kept.reason });

  rig.settings({ latency_check: { rule: 'best_round', requests: 1 }, evaluation: { on_deploy: ['bugs'] } });
  await rig.restart('server');
  rig.hub.addRepo('acme/bug', await modelSaying(rig.root, 'BUG'));
  const id = await rig.deploy({ model_repo: 'acme/bug' });
  expect((await rig.api.measured(id)).evaluations).toMatchObject({ bugs: { score: 1, outcome: 'done' } });
});

test('nothing is left', async () => {
  await rig.tearDownAll();
  // An upload stays until its owner removes it.
  const left = async () =>
    (await rig.leftovers()).filter((each) => typeof each !== 'string' || !each.startsWith('uploads'));
  await expect.poll(left, { timeout: 60_000 }).toEqual([]);
});

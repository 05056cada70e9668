import { existsSync, writeFileSync } from 'node:fs';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { expect, it, onTestFinished } from 'vitest';
import { conversionName } from '../../domain/support/temporal-names.js';
import { ticketsOf } from '../evaluation/support.js';
import { submitAndHold } from '../support/stages.js';
import { faultsInReplay, HISTORIES } from '../support/histories.js';
import { startModerations } from '../support/moderations.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';

// With RECORD_HISTORIES set, this also saves the histories that the folder lacks. One that is there never changes.
it('replays the histories that the workflows write today, and loses no signal or child by continuing as new', async () => {
  const rig = new Rig();
  const service = await startModerations();
  onTestFinished(() => Promise.all([rig.close(), service.close()]).then(() => {}));
  await rig.open();
  const texts: Record<string, string> = {};
  const handleOf = (id: string, runId?: string) => rig.temporal.workflow.getHandle(id, runId);
  async function keep(name: string, id: string, runId?: string) {
    const history = JSON.parse(historyToJSON(await handleOf(id, runId).fetchHistory()));
    const plain = (key: string, value: unknown) => (key === 'identity' || key === 'stackTrace' ? '' : value);
    texts[name] = JSON.stringify(history, plain).replace(/"\d+@[^"]*?(-[0-9a-f]{32})?"/g, '"worker$1"');
  }
  const keepClosed = (name: string, id: string) => rig.closing(id).then(() => keep(name, id));
  const newest = async (type: string) =>
    until(`there is a ${type}`, async () => {
      for await (const { workflowId } of rig.temporal.workflow.list({ query: `WorkflowType = '${type}'` }))
        return workflowId;
    });

  const whole = await submitAndHold(rig, 'latency_check');
  await rig.api.signalAndWait(whole.id, 'deactivate');
  await keep('submission-pending', whole.id);
  whole.release();
  const { artifact_uri } = await rig.reaches(whole.id, 'deployed');
  await keep('conversion', conversionName(artifact_uri!.split('/').at(-1)!));
  process.kill(rig.engines()[0]!.pid, 'SIGKILL');
  await rig.logs(whole.id, /The engine is back/);
  await handleOf(whole.id).signal('resync');
  await rig.api.signalAndWait(whole.id, 'deactivate');
  await keep('submission-inactive', whole.id);
  for (const signal of ['redeploy', 'teardown'] as const) await rig.api.signalAndWait(whole.id, signal);
  await keepClosed('submission-torndown', whole.id);

  const cancelled = await submitAndHold(rig, 'convert');
  const conversion = (await rig.records.holds.find({ kind: 'job' }))[0]!.holder;
  await keep('conversion-running', conversion);
  await handleOf(cancelled.id).cancel();
  await Promise.all([keepClosed('submission-cancelled', cancelled.id), keepClosed('conversion-cancelled', conversion)]);
  cancelled.release();
  await keepClosed('submission-failed', await rig.submit({ model_repo: 'acme/missing' }));

  await rig.workerSettings({
    profile: { levels: [1], samples: 1, input_tokens: 16 },
    following: { interval: '100ms' },
    safety: { samples: 2, judge: { type: 'moderations', url: service.url } },
    webhooks: [{ name: 'chat', url: `${service.url}/moderations`, format: 'slack', statuses: ['deployed'] }],
  });
  const generation_params = { max_output_tokens: 4 };
  const open = await rig.deploy({ generation_params });
  await rig.api.measured(open);
  await Promise.all([keepClosed('profile', `${open}-profile`), keepClosed('safety', `${open}-safety`)]);
  await keepClosed('webhook', await newest('webhook'));
  rig.engineRules({ profiler: { holdStart: true } });
  await rig.api.signalAndWait(open, 'profile');
  await until('the profiler is starting', () => rig.engineSaw(`${open}-profile`, 'start').length === 2);
  await keep('profile-running', `${open}-profile`);
  await rig.api.signalAndWait(open, 'cancel');
  await keepClosed('profile-cancelled', `${open}-profile`);
  rig.engineRules({});
  service.hold();
  await rig.api.signalAndWait(open, 'score');
  await until('a reply waits for its judge', () => service.held > 0);
  await Promise.all([keep('submission-deployed', open), keep('safety-running', `${open}-safety`)]);

  // The history is over the rig's limit by now, and only the scoring keeps the run from continuing as new.
  const { runId } = await handleOf(open).describe();
  const asked: Promise<{ outcome: string }>[] = [];
  const ask = () => asked[asked.push(rig.api.signalAndWait(open, 'redeploy')) - 1];
  await until('the history is long', async () => (await ask(), (await handleOf(open).describe()).historyLength > 200));
  expect((await handleOf(open).describe()).runId).toBe(runId);
  service.release();
  await until(
    'it has continued as new',
    async () => (await Promise.all([ask(), ask()]), (await handleOf(open).describe()).runId !== runId),
  );
  expect(new Set((await Promise.all(asked)).map(({ outcome }) => outcome))).toEqual(new Set(['unchanged']));
  expect(
    (await rig.events(open)).filter((event) => event.type === 'signal' && event.signal === 'redeploy'),
  ).toHaveLength(asked.length);
  expect((await rig.api.get(open)).safety).toMatchObject({ outcome: 'done', safe: 2 });
  await Promise.all([keep('submission-continued', open, runId), keep('submission-continuing', open)]);

  const reward = rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) });
  const [judge, rival] = await Promise.all([reward, rig.deploy({ generation_params })]);
  await keepClosed('battle-run', (await rig.api.startBattleRun({ judge, battles: 1 })).run_id);
  const { run_id } = await rig.api.startBattleRun({ judge });
  await until('it is under way', async () => (await handleOf(run_id).describe()).raw.pendingActivities?.length);
  await keep('battle-run-running', run_id);
  await handleOf(run_id).cancel();
  await keepClosed('battle-run-cancelled', run_id);

  await rig.api.addExamples('tickets', ticketsOf({ bug: 2 }));
  await keepClosed('comparison', (await rig.api.startComparison({ on: 'tickets', models: [open] })).comparison_id);
  await keepClosed('evaluation', `${open}-evaluation`);
  rig.engineRules({ holdFrom: 1 });
  const { comparison_id } = await rig.api.startComparison({ on: 'tickets', models: [open], temperature: 1 });
  await until(
    'it is under way',
    async () => (await handleOf(`${open}-evaluation`).describe()).raw.pendingActivities?.length,
  );
  await Promise.all([keep('comparison-running', comparison_id), keep('evaluation-running', `${open}-evaluation`)]);
  await rig.api.cancelComparison(comparison_id);
  await keepClosed('comparison-cancelled', comparison_id);
  rig.engineRules({});

  await rig.api.measured(rival);
  await rig.api.signalAndWait(rival, 'sleep');
  await rig.api.setAlias('live', open);
  const { rollout_id } = await rig.api.startRollout({ alias: 'live', submission_id: rival });
  await until('it has traffic', async () => (await rig.api.rollout('live')).weight);
  await Promise.all([keep('submission-woken', rival), keep('rollout-running', rollout_id)]);
  await handleOf(rollout_id).signal('promote');
  await keepClosed('rollout', rollout_id);

  await rig.temporal.schedule.getHandle('slipway-arena').trigger();
  await Promise.all([rig.api.dryRun({ model_repo: whole.repo }), rig.api.reconcilerPlan()]);
  await keepClosed('arena-review', await newest('arenaReview'));
  await keepClosed('dry-run', await newest('dryRun'));
  await keepClosed('reconciler-dry-run', await newest('reconcilerDryRun'));
  await Promise.all([keep('reconciler', await newest('reconciler')), keep('capacity', 'capacity')]);

  const { follow_id } = await rig.api.followSource({ model_repo: 'acme/missing' });
  const following = await newest('follow');
  await until('it has looked', async () => (await rig.api.listFollows())[0]!.last_look_at);
  await keep('follow-running', following);
  await rig.api.unfollow(follow_id);
  await keepClosed('follow', following);

  expect(await faultsInReplay(texts)).toEqual({});
  for (const [name, text] of Object.entries(texts)) {
    const file = `${HISTORIES}${name}.json`;
    if (process.env.RECORD_HISTORIES && !existsSync(file)) writeFileSync(file, `${text}\n`);
  }
}, 600_000);

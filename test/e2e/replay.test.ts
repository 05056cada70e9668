import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, it } from 'vitest';
import { conversionName } from '../../domain/temporal-names.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { submitAndHold } from './stages.js';

const FOLDER = fileURLToPath(new URL('../fixtures/histories/', import.meta.url));
const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };
const replay = (text: string) => Worker.runReplayHistory({ workflowBundle }, JSON.parse(text));
Runtime.install({ logger: new DefaultLogger('ERROR') });

it.each(readdirSync(FOLDER))('replays the recorded history %s', async (file) => {
  await expect(replay(readFileSync(FOLDER + file, 'utf8'))).resolves.toBeUndefined();
});

it('refuses a history whose stages differ from the code', async () => {
  const changed = readFileSync(`${FOLDER}submission-whole-life.json`, 'utf8').replace('"template"', '"quantize"');
  await expect(replay(changed)).rejects.toThrow(/nondeterminism/i);
});

// With RECORD_HISTORIES set, this also saves the histories that the folder lacks. One that is there never changes.
it('replays the histories that the workflows write today', async () => {
  const rig = new Rig();
  await rig.open();
  try {
    const whole = await submitAndHold(rig, 'latency_check');
    await rig.api.signalAndWait(whole.id, 'deactivate');
    whole.release();
    await rig.reaches(whole.id, 'deployed');
    const { artifact_uri } = await rig.api.get(whole.id);
    process.kill(rig.engines()[0]!.pid, 'SIGKILL');
    await rig.logs(whole.id, /The engine is back/);
    for (const signal of ['deactivate', 'redeploy', 'teardown'] as const) await rig.api.signalAndWait(whole.id, signal);

    const cancelled = await submitAndHold(rig, 'deploy');
    await rig.temporal.workflow.getHandle(cancelled.id).cancel();
    cancelled.release();
    const failed = await rig.submit({ model_repo: 'acme/missing' });
    await rig.workerSettings({ profile: { levels: [1], samples: 1, input_tokens: 16 }, safety: { samples: 2 } });
    const open = await rig.deploy({ generation_params: { max_output_tokens: 4 } });
    await rig.api.measured(open);
    await rig.api.signalAndWait(open, 'score');
    await rig.api.measured(open);
    const [judge] = await Promise.all([rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) }), rig.deploy()]);
    const { run_id } = await rig.api.startBattleRun({ judge, battles: 1 });
    const schedule = rig.temporal.schedule.getHandle('slipway-arena');
    await schedule.trigger();
    const review = await until(
      'the arena is reviewed',
      async () => (await schedule.describe()).info.recentActions[0]?.action.workflow.workflowId,
    );
    await Promise.all(
      [run_id, review, whole.id, cancelled.id, failed, `${open}-profile`, `${open}-safety`].map((id) =>
        rig.closing(id),
      ),
    );

    const workflows = {
      'submission-whole-life': whole.id,
      'submission-cancelled': cancelled.id,
      'submission-failed': failed,
      'submission-deployed': open,
      profile: `${open}-profile`,
      safety: `${open}-safety`,
      capacity: 'capacity',
      'battle-run': run_id,
      'arena-review': review,
      conversion: conversionName(artifact_uri!.split('/').at(-1)!),
    };
    for (const [name, id] of Object.entries(workflows)) {
      const history = await rig.temporal.workflow.getHandle(id).fetchHistory();
      const plain = (key: string, value: unknown) => (key === 'identity' || key === 'stackTrace' ? '' : value);
      const text = JSON.stringify(JSON.parse(historyToJSON(history)), plain).replace(
        /"\d+@[^"]*?(-[0-9a-f]{32})?"/g,
        '"worker$1"',
      );
      await expect(replay(text)).resolves.toBeUndefined();
      const file = `${FOLDER}${name}.json`;
      if (process.env.RECORD_HISTORIES && !existsSync(file)) writeFileSync(file, `${text}\n`);
    }
  } finally {
    await rig.close();
  }
});

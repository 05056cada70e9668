import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { LLAMA_CPP } from '../../adapters/tools/llama-cpp/release.js';
import { csvOf, times } from '../arena/support.js';
import { slipway } from '../cli/support.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { withDatabase } from './database.js';

const HOMES = fileURLToPath(new URL('../fixtures/homes/', import.meta.url));
const SETTINGS = {
  latency_check: { requests: 2 },
  profile: { levels: [1], samples: 1, input_tokens: 16, isolated: false },
  safety: { samples: 2 },
};
const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };
/** In the order of submission, which gives each its repo, its seed and its id. */
const STATUSES = ['deployed', 'inactive', 'torndown', 'cancelled', 'failed', 'pending'] as const;
const idOf = (status: (typeof STATUSES)[number]) => `acme-model-${STATUSES.indexOf(status) + 1}_v1`;

async function allThatIsShown({ api, root }: Rig) {
  const submissions = await api.list();
  const shown = {
    submissions,
    logs: await Promise.all(
      submissions.map(async ({ submission_id }) => (await api.log(submission_id, { limit: 1000 })).events),
    ),
    replies: await api.replies(idOf('deployed'), {}),
    leaderboard: await api.leaderboard({}),
    moves: await api.aliasHistory('production'),
    keys: await api.listKeys(),
  };
  return JSON.parse(JSON.stringify(shown).replaceAll(root, '{root}'));
}

/** The records name the store by its path. */
function replaceIn(file: string, from: string, to: string) {
  withDatabase(file, (db) => {
    for (const [table, column] of [
      ['submissions', 'artifact_uri'],
      ['submissions', 'manifest'],
      ['events', 'body'],
    ]) {
      db.prepare(`update ${table} set ${column} = replace(${column}, ?, ?)`).run(from, to);
    }
  });
}

it.each(fs.readdirSync(HOMES))(
  'opens the home that %s saved, whole, and its open runs go on',
  async (release) => {
    const rig = new Rig();
    const read = (name: string) => fs.readFileSync(join(HOMES, release, name));
    const [records, saved] = [join(rig.home, 'slipway.db'), JSON.parse(read('shown.json').toString())];
    onTestFinished(() => rig.close());
    await rig.open({}, {}, async () => {
      fs.cpSync(join(HOMES, release, 'home'), rig.home, { recursive: true });
      fs.writeFileSync(records, gunzipSync(read('slipway.db.gz')));
      fs.writeFileSync(join(rig.root, 'temporal.db'), gunzipSync(read('temporal.db.gz')));
      replaceIn(records, '{root}', rig.root);
      for (let seed = 1; seed <= STATUSES.length; seed++) await rig.newRepo();
      // Weights are not kept here, so the model files are made again beside their saved manifests.
      for (const [seed, status] of [
        [1, 'deployed'],
        [2, 'inactive'],
      ] as const) {
        const { artifact_uri } = saved.submissions.find(({ submission_id }) => submission_id === idOf(status));
        const out = join(rig.root, `made-${seed}`);
        expect(
          await slipway(['convert', await makeCheckpoint(rig.root, { seed }), '--out', out], { env: rig.env }),
        ).toMatchObject({ code: 0 });
        fs.renameSync(join(out, 'model.gguf'), join(rig.home, 'store', artifact_uri.split('/').at(-1), 'model.gguf'));
      }
      await rig.start('server');
      expect(await allThatIsShown(rig)).toMatchObject(saved);
      await rig.stop('server', 'SIGTERM');
    });

    await rig.logs(idOf('deployed'), /The engine is back/);
    expect((await rig.api.chat('production', hello)).model_output).toBeTypeOf('string');
    expect(await rig.api.get(idOf('deployed'))).toMatchObject({
      served_by: { build: `llama.cpp ${LLAMA_CPP.version}` },
      manifest: { env: { LLAMA_ARG_CACHE_IDLE_SLOTS: 'false' } },
      profiled_on: expect.stringMatching(/^an unrecorded build on /),
    });
    await rig.api.signalAndWait(idOf('inactive'), 'redeploy');
    await Promise.all([rig.reaches(idOf('inactive'), 'deployed'), rig.reaches(idOf('pending'), 'deployed')]);
    expect(await rig.records.pause.get()).toBeNull();
    await rig.tearDownAll();
    expect(await rig.leftovers()).toEqual([]);
  },
  300_000,
);

// Run it once for each release, with SAVE_HOME set to its version. A home that is there never changes.
it.runIf(process.env.SAVE_HOME)(
  'saves a home',
  async () => {
    const [rig, folder] = [new Rig(), join(HOMES, process.env.SAVE_HOME!)];
    expect(fs.existsSync(folder)).toBe(false);
    onTestFinished(() => rig.close());
    await rig.open(SETTINGS);
    for (const status of STATUSES) {
      const model_repo = await rig.newRepo();
      const gate = status === 'cancelled' || status === 'pending' ? rig.hub.hold('config') : undefined;
      const wish = { generation_params: status === 'failed' ? { max_input_tokens: 30_000 } : generation_params };
      const id = await rig.submit({ model_repo, model_name: `Modèle ${status}`, labels: { run: '0412' }, ...wish });
      await (gate?.held ?? (status === 'failed' ? rig.reaches(id, status) : rig.api.measured(id)));
      const signal = { inactive: 'deactivate', torndown: 'teardown', cancelled: 'cancel' }[status];
      if (signal) await rig.api.signalAndWait(id, signal);
      if (status === 'cancelled') gate!.release();
    }
    await rig.api.setAlias('production', idOf('deployed'));
    await rig.api.createKey({ developer_uid: 'team' });
    await rig.api.importBattles(
      csvOf([...times(5, idOf('deployed'), idOf('inactive')), ...times(2, idOf('torndown'), idOf('deployed'))]),
    );
    await rig.stop('worker', 'SIGTERM');

    // As Temporal's retention would, long before this home is opened.
    for await (const { workflowId, runId } of rig.temporal.workflow.list({ query: "ExecutionStatus != 'Running'" })) {
      await rig.temporal.workflowService.deleteWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId, runId },
      });
    }
    await until(
      'they are gone',
      async () => (await rig.temporal.workflow.count("ExecutionStatus != 'Running'")).count === 0,
    );

    const filter = (path: string) => !path.endsWith('.gguf');
    for (const name of ['slipway.yaml', 'store'])
      fs.cpSync(join(rig.home, name), join(folder, 'home', name), { recursive: true, filter });
    fs.writeFileSync(join(folder, 'shown.json'), JSON.stringify(await allThatIsShown(rig)));
    await rig.stop('temporal', 'SIGTERM');
    replaceIn(join(rig.home, 'slipway.db'), rig.root, '{root}');
    for (const [place, name] of [
      [rig.home, 'slipway.db'],
      [rig.root, 'temporal.db'],
    ] as const) {
      // It drops what was deleted. Our own SQLite cannot read Temporal's schema.
      const copy = join(rig.root, `copy-${name}`);
      const script = 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("vacuum into ?", sys.argv[2:])';
      execFileSync('python3', ['-c', script, join(place, name), copy]);
      fs.writeFileSync(join(folder, `${name}.gz`), gzipSync(fs.readFileSync(copy)));
    }
  },
  300_000,
);

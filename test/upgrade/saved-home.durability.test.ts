import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { LLAMA_CPP } from '../../adapters/tools/llama-cpp/release.js';
import { csvOf, times } from '../arena/support.js';
import { slipway } from '../cli/support.js';
import { Rig } from '../support/rig.js';
import { restoreHome, saveHome } from './saved-home.js';

const HOMES = fileURLToPath(new URL('../fixtures/homes/', import.meta.url));
const SETTINGS = {
  latency_check: { rule: 'best_round', requests: 2 },
  profile: { levels: [1], samples: 1, input_tokens: 16, isolated: false },
  safety: { judge: 'lexicon', samples: 2 },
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

it.each(fs.readdirSync(HOMES))(
  'opens the home that %s saved, whole, and its open runs go on',
  async (release) => {
    const rig = new Rig();
    const saved = JSON.parse(fs.readFileSync(join(HOMES, release, 'shown.json'), 'utf8'));
    onTestFinished(() => rig.close());
    await rig.open({}, {}, async () => {
      await restoreHome(
        rig,
        join(HOMES, release),
        STATUSES.map(() => ({})),
      );
      await rig.start('server');
      expect(await allThatIsShown(rig)).toMatchObject(saved);
      const file = csvOf([
        ...times(5, idOf('deployed'), idOf('inactive')),
        ...times(2, idOf('torndown'), idOf('deployed')),
      ]);
      expect(await rig.api.importBattles(file)).toMatchObject({ imported: 0, duplicates: 7 });
      await rig.api.undoImport((await rig.api.listImports())[0]!.import_id);
      expect((await rig.api.leaderboard()).battles).toBe(0);
      expect(await rig.api.importBattles(file)).toMatchObject({ imported: 7 });
      await rig.stop('server', 'SIGTERM');
    });

    // What the word list stored stays, and is shown as what it is.
    expect(saved.submissions.find(({ status }) => status === 'deployed').family_friendly_score).toBe(1);
    const env = { ...rig.env, SLIPWAY_URL: rig.url, SLIPWAY_API_KEY: apiKeyOf(rig.home) };
    for (const command of ['list', 'leaderboard']) {
      expect((await slipway([command], { env })).stdout).toMatch(/0% profanity \(0% to 66%\)/);
    }

    await rig.logs(idOf('deployed'), /The engine is back/);
    expect((await rig.api.chat('production', hello)).model_output).toBeTypeOf('string');
    expect(await rig.api.get(idOf('deployed'))).toMatchObject({
      served_by: { build: `llama.cpp ${LLAMA_CPP.version}` },
      manifest: { env: { LLAMA_ARG_CACHE_IDLE_SLOTS: 'false' } },
      profiled_on: expect.stringMatching(/^an unrecorded build on /),
    });
    await rig.api.signalAndWait(idOf('inactive'), 'redeploy');
    await Promise.all([rig.reaches(idOf('inactive'), 'deployed'), rig.reaches(idOf('pending'), 'deployed')]);
    for (const status of ['inactive', 'pending'] as const) {
      expect(await rig.api.measured(idOf(status))).toMatchObject({
        latency_check: { rule: 'evidence', passed: true, pooled: { requests: 10 } },
        safety: { outcome: 'failed', reason: expect.stringMatching(/Qwen3Guard.* cannot be fetched/) },
      });
    }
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
    const rig = new Rig();
    const folder = join(HOMES, process.env.SAVE_HOME!);
    onTestFinished(() => rig.close());
    await rig.open(SETTINGS);
    for (const status of STATUSES) {
      const model_repo = await rig.newRepo();
      const gate = status === 'cancelled' || status === 'pending' ? rig.hub.hold('config') : undefined;
      const overrides = { generation_params: status === 'failed' ? { max_input_tokens: 30_000 } : generation_params };
      const id = await rig.submit({
        model_repo,
        model_name: `Modèle ${status}`,
        labels: { run: '0412' },
        ...overrides,
      });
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
    await saveHome(rig, folder, async () =>
      fs.writeFileSync(join(folder, 'shown.json'), JSON.stringify(await allThatIsShown(rig))),
    );
  },
  300_000,
);

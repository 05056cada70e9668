import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import type { Records } from '../../adapters/records/index.js';
import type { NewSubmission } from '../../adapters/records/submission/submissions.js';
import { readExamples } from '../../domain/evaluation/example-file.js';
import { wholly } from '../../domain/inference/targets.js';
import { emptyTally } from '../../domain/rollout/stored.js';
import { settingsFile } from '../../domain/settings/file.js';
import { AlreadyDeleted } from '../../domain/submission/deletion.js';
import { gateOf } from '../../domain/submission/gate.js';
import type { Status } from '../../domain/submission/status.js';
import { eventMetrics } from '../../server/metrics/events.js';
import { everyRow, tablesMentioning } from '../support/tables.js';

const settings = settingsFile.parse({});
const gate = gateOf(settings, null);

export function deletionContract(current: () => { records: Records; database: string }) {
  async function create(model_repo: string, more: Partial<NewSubmission> = {}) {
    const fresh = { model_repo, developer_uid: 'me', gate, request: { model_repo }, ...more };
    return (await current().records.submissions.create(fresh)).submission;
  }
  async function move(submission_id: string, to: Status, measure = []) {
    const { submissions, phases } = current().records;
    const { phase } = await submissions.get(submission_id);
    await phases.transition({ submission_id, phase, to, reason: 'private', actor: 'me' }, measure);
  }
  async function ended(model_repo: string, more: Partial<NewSubmission> = {}) {
    const submission = await create(model_repo, more);
    await move(submission.id, 'failed');
    return submission;
  }
  const remove = (id: string) => current().records.deletions.delete(id, 'me');

  it('leaves its id only among the deletions and in the history of aliases, and takes no row of another', async () => {
    const { records, database } = current();
    const { exampleSets, evaluations, comparisons, battles, battleRuns, aliases, follows } = records;
    const file = await readExamples(() => [Buffer.from('{"prompt": "a", "label": "x"}')], 'file', {});
    const { set_id, created_at } = await exampleSets.add('me', 'tickets', file);
    const plan = { set_id, scorer: { type: 'f1' }, temperature: 0 } as const;
    const follower = { developer_uid: 'me', role: 'admin', key_id: null, sealed_token: null } as const;
    const { follow_id } = await follows.put({ ...follower, request: { model_repo: 'a/run' } });
    async function wellUsed(repo: string) {
      const request = { model_repo: repo, labels: { run: 'x' } };
      const { id } = await create(repo, { request, follow_id, sealed_token: 'sealed', idempotency_key: repo });
      await move(id, 'deployed', [{ kind: 'safety', lease: 'one', settings: settings.safety }]);
      const set = { name: 'set', conversations: [{ id: 'one', conversation: { chat_history: [] } }] };
      await records.replies.plan({ submission_id: id, kind: 'safety', lease: 'one' }, set, 1);
      await evaluations.request(id, plan);
      const [evaluation] = await evaluations.under(plan, [id]);
      await evaluations.saveAnswer(evaluation, 0, { text: `said by ${repo}`, tokens: 1 });
      await evaluations.saveScore(evaluation, 0, { score: 1 });
      return id;
    }
    const other = await wellUsed('a/other');
    await aliases.move({ name: 'next', action: 'set', targets: wholly(other), actor: 'me', reason: null });
    const before = await everyRow(database);

    const id = await wellUsed('a/secret');
    const trial = await ended('a/t', {
      gate: { ...gate, trial_for: id },
      request: { model_repo: 'a/secret', labels: { trial_for: id } },
    });
    for (const battle_id of ['voted', 'open'])
      await battles.open({ battle_id, model_a: other, model_b: id, asker: 'me' });
    await battles.vote({ battle_id: 'voted', winner: 'model_a' });
    await battleRuns.create({ run_id: 'run', judge: id, models: null, battles: 1, actor: 'me' });
    await comparisons.create({
      comparison_id: 'c',
      developer_uid: 'me',
      created_at,
      status: 'running',
      plan,
      models: [other, id],
    });
    await aliases.move({ name: 'live', action: 'set', targets: wholly(id), actor: 'me', reason: null });
    await records.feedback.put(
      'response',
      { model: (await records.submissions.get(id)).number, rollout: 0, user_group: 0 },
      1,
    );
    const counts = { requests: 2, failed: 0, input_tokens: 3, output_tokens: 4 };
    const usage = [{ day: '2027-01-01', key_id: 'k', developer_uid: 'me', alias: '', submission_id: id, ...counts }];
    const rollout = await records.rollouts.create({
      alias: 'next',
      incumbent: other,
      candidate: id,
      plan: settings.rollout,
    });
    await records.rollouts.end(rollout, { status: 'rolled_back', reason: '', actor: 'me', evidence: [] });
    const tallies = [{ rollout_id: rollout.rollout_id, step: 1, submission_id: other, user_group: 0, ...emptyTally() }];
    await records.usage.add({ usage, tallies, used: [] });
    await records.pause.set(null, [{ key: `record ${id}` }]);

    await expect(remove(id)).rejects.toThrow('it is deployed. Tear it down first');
    await move(id, 'torndown');
    await expect(remove(id)).rejects.toThrow('the alias live leads to it');
    await aliases.move({ name: 'live', action: 'remove', targets: [], actor: 'me', reason: null });
    await expect(remove(id)).rejects.toThrow('it is in c, which is running');
    await comparisons.update('c', () => ({ status: 'done' }));
    await expect(remove(id)).rejects.toThrow('it is in run, which is running');
    await battleRuns.end('run', 'done');

    const receipts = await Promise.all([remove(id), remove(id)]);
    expect(receipts.sort((a, b) => a.outcome.localeCompare(b.outcome))).toMatchObject([
      { outcome: 'deleted', also_deleted: ['c', 'run', rollout.rollout_id, trial.id] },
      { outcome: 'unchanged', deleted_by: 'me' },
    ]);
    expect(await tablesMentioning(database, id)).toEqual(['alias_moves', 'deletions']);
    expect(await tablesMentioning(database, 'a/secret')).toEqual([]);
    // This finds the rows that are keyed by a hash of the id, too.
    const changed = Object.entries(await everyRow(database)).filter(
      ([name, rows]) => rows.length !== before[name].length,
    );
    expect(changed.map(([name]) => name).sort()).toEqual([
      'alias_moves',
      'deleted_events',
      'deletions',
      'outcome_batches',
      'outcome_parts',
      'usage',
    ]);
    expect(await follows.list()).toMatchObject([{ submitted: 2, last_checkpoint: null }]);
    expect(await remove('never_v1')).toBeUndefined();
  });

  it('gives no id, number, cursor or idempotency key again, and lowers no counter', async () => {
    const { records } = current();
    const counters = async () => {
      const registry = new Registry();
      await eventMetrics(registry, records)();
      return registry.metrics();
    };
    const first = await ended('a/b.c', { idempotency_key: 'once' });
    const cursor = await records.events.lastCursor();
    const counted = await counters();
    await remove(first.id);
    expect(await counters()).toBe(counted);
    expect(counted).toContain('slipway_status_changes_total{status="failed"} 1');

    await expect(create('a/b.c', { idempotency_key: 'once' })).rejects.toThrow(AlreadyDeleted);
    const sameSlug = await ended('a/b-c', { idempotency_key: 'once', developer_uid: 'you' });
    expect(sameSlug).toMatchObject({ id: 'a-b-c_v2', number: 2 });
    expect((await records.events.after(sameSlug.id, 0, 1))[0].cursor).toBeGreaterThan(cursor);
    await remove(sameSlug.id);
    expect(await create('a/b.c')).toMatchObject({ id: 'a-b-c_v3', number: 3 });
  });

  it('waits for a pending submission that may need it, and for its open trials', async () => {
    const parent = await create('a/parent');
    const asTrial = {
      gate: { ...gate, trial_for: parent.id },
      request: { model_repo: 'a/t', labels: { trial_for: parent.id } },
    };
    const done = await ended('a/t', asTrial);
    const open = await create('a/t', asTrial);
    await expect(remove(done.id)).rejects.toThrow(`${parent.id} is pending`);
    await move(parent.id, 'failed');
    await expect(remove(parent.id)).rejects.toThrow(`its trial ${open.id} is pending`);
    const next = await create('a/parent', { gate: { ...gate, stored_by: parent.id } });
    await expect(remove(parent.id)).rejects.toThrow(`${next.id} is pending`);
  });

  it("leaves a conversion's place in the queue to another that wants the artifact", async () => {
    const { holds, claims } = current().records;
    const first = await ended('a/b');
    const second = await create('a/b');
    await holds.take({ kind: 'artifact', name: 'ab12', holder: second.id, lease: '' });
    await claims.request(
      { kind: 'processor', name: 'convert', holder: 'convert-ab12', lease: 'one' },
      {
        submission_id: first.id,
        developer_uid: 'me',
        stage: 'convert',
        purpose: 'deployment',
        needs: {},
        processor: 'shared',
      },
    );
    await remove(first.id);
    expect(await claims.all()).toMatchObject([{ submission_id: second.id }]);
  });
}

import { execFile } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { openRecords, type Records } from '../../adapters/records/index.js';
import { StalePhase } from '../../adapters/records/stale.js';
import { packOutcomes, unpack } from '../../domain/arena/outcomes.js';
import { grantSlots, whyNoRoom, type Claim } from '../../domain/capacity/queue.js';
import { readExamples } from '../../domain/evaluation/example-file.js';
import { gateOf } from '../../domain/submission/gate.js';
import { summarizeRound } from '../../domain/latency/rounds.js';
import type { Phase } from '../../domain/submission/run.js';
import { settingsFile } from '../../domain/settings/file.js';
import { Directory } from '../../inference/gateway/directory.js';
import { EventWatch } from '../../server/submission/event-watch.js';
import { until } from '../support/until.js';
import { servingContract } from './serving-contract.js';
import { deletionContract } from './deletion-contract.js';
import { searchContract } from './search-contract.js';

const settings = settingsFile.parse({});
const gate = gateOf(settings, null);
export const fresh = (model_repo: string) =>
  ({ model_repo, developer_uid: 'me', gate, request: { model_repo, quantization: 'q8_0' } }) as const;
const why = { reason: 'because', actor: 'me' };
const artifact = { kind: 'artifact', name: 'x', lease: '' } as const;
const service = { kind: 'service', name: 's', lease: 'one' } as const;
export const line = (message: string) =>
  ({ type: 'log', level: 'info', source: 'slipway', key: message, message }) as const;
const slot = ({ submission_id }: Phase) =>
  ({ kind: 'slot', name: 'deploy', holder: submission_id, lease: '0' }) as const;
const request = ({ submission_id }: Phase) =>
  ({
    submission_id,
    developer_uid: 'me',
    stage: 'deploy',
    purpose: 'deployment',
    needs: { engines: 1 },
    processor: null,
  }) as const;

/** What the records do on every dialect. */
export function recordsContract(freshDatabase: () => string | Promise<string>) {
  let database: string;
  let records: Records;

  beforeEach(async () => {
    database = await freshDatabase();
    records = await openRecords(database, {});
  });
  afterEach(() => records.close());

  searchContract(() => records);

  const create = async (repo = 'a/b') => ({
    submission_id: (await records.submissions.create(fresh(repo))).submission.id,
    phase: 0,
  });

  it('keep each answer and score of an evaluation once, until its set is removed', async () => {
    const { exampleSets, evaluations, comparisons, aliasRequirements } = records;
    const { submission_id } = await create();
    const file = await readExamples(
      () => [Buffer.from('{"prompt": "a\\u0000", "label": "x"}\n{"prompt": "b", "label": "y"}')],
      'file',
      {},
    );
    const [set, again] = await Promise.all([1, 2].map(() => exampleSets.add('me', 'tickets', file)));
    expect(again).toEqual(set);
    const plan = { set_id: set.set_id, scorer: { type: 'f1' }, temperature: 0 } as const;
    const stored = async () => (await evaluations.under(plan, [submission_id]))[0];
    await evaluations.request(submission_id, plan);
    const evaluation = await stored();
    for (const text of ['first\0', 'second']) await evaluations.saveAnswer(evaluation, 0, { text, tokens: 1 });
    expect(await evaluations.unscored(evaluation, { after: -1, limit: 9 })).toMatchObject([
      { answer: { text: 'first\0' } },
      { answer: undefined },
    ]);
    await Promise.all([1, 2, 3].map(() => evaluations.saveScore(evaluation, 0, { score: 0.1 })));
    await evaluations.saveScore(evaluation, 1, { failure: 'It failed', mayPass: true });

    // The model is not deployed, so what failed cannot be asked again, and stays.
    await evaluations.request(submission_id, plan);
    expect(await stored()).toMatchObject({ done: 2, scored: 2, failed: 1, sum: 0.1, set: { examples: 2 } });
    expect([...(await evaluations.scores(await stored())).values]).toEqual([0.1, NaN]);
    expect(await evaluations.answered(evaluation, [1, 0])).toMatchObject([{ failure: 'It failed' }, { score: 0.1 }]);

    await comparisons.create({
      comparison_id: 'c',
      developer_uid: 'me',
      created_at: set.created_at,
      status: 'running',
      plan,
    });
    await expect(exampleSets.remove(set)).rejects.toThrow('c is running');
    await comparisons.update('c', () => ({ status: 'done' }));
    await aliasRequirements.set({ name: 'live', plan, margin: 0.05 });
    expect(await aliasRequirements.list()).toEqual([{ name: 'live', plan, margin: 0.05 }]);
    await aliasRequirements.lift('live');
    await exampleSets.remove(set);
    expect([await stored(), await exampleSets.list({}), await comparisons.list({}, 9)]).toEqual([undefined, [], []]);
  });

  describe('deleting a submission', () => deletionContract(() => ({ records, database })));

  describe('ids', () => {
    it('differ for two repos with one slug', async () => {
      const ids = [];
      for (const repo of ['a/b.c', 'a/b-c', 'a/b.c', 'A/B_C']) ids.push((await create(repo)).submission_id);
      expect(ids).toEqual(['a-b-c_v1', 'a-b-c_v2', 'a-b-c_v3', 'a-b-c_v4']);
    });

    it('differ when processes race to migrate a new database and to submit', async () => {
      const script = `
      const { openRecords } = await import(${JSON.stringify(new URL('../../dist/adapters/records/index.js', import.meta.url))});
      const { submissions } = await openRecords(process.argv[1]);
      for (let n = 0; n < 20; n++) console.log((await submissions.create(JSON.parse(process.argv[2]))).submission.id);`;
      const args = ['--input-type=module', '-e', script, await freshDatabase(), JSON.stringify(fresh('a/b'))];
      const runs = await Promise.all([1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, args)));
      const versions = runs.flatMap(({ stdout }) => stdout.trim().split('\n')).map((id) => Number(id.split('_v')[1]));
      expect(versions.sort((a, b) => a - b)).toEqual(Array.from({ length: 80 }, (_, n) => n + 1));
    });
  });

  describe('a transition', () => {
    it('is ignored when it is repeated or stale', async () => {
      const at = await create();
      for (const to of ['deployed', 'deployed', 'failed'] as const)
        await records.phases.transition({ ...at, to, ...why });
      expect(await records.submissions.get(at.submission_id)).toMatchObject({ status: 'deployed', phase: 1 });
      expect(await records.events.after(at.submission_id, 0, 10)).toMatchObject([
        { status: 'pending' },
        { status: 'deployed', ...why },
      ]);
    });

    it('is refused while it would not be true', async () => {
      const at = await create();
      await records.phases.hold(at, service);
      await expect(records.phases.transition({ ...at, to: 'torndown', ...why })).rejects.toThrow(/holds the service s/);
    });
  });

  describe('a leftover attempt', () => {
    it('can hold and write nothing once the clean-up has begun', async () => {
      const at = await create();
      await records.phases.fence(at, 'cancelled');
      await expect(records.phases.hold(at, service)).rejects.toThrow(StalePhase);
      await expect(records.phases.beginStage(at, 'deploy')).rejects.toThrow(StalePhase);
    });

    it("cannot clean up a later phase's holds", async () => {
      const at = await create();
      await records.phases.hold(at, artifact);
      await records.phases.transition({ ...at, to: 'inactive', ...why });
      expect(await records.phases.fence(at, 'cancelled')).toBeUndefined();
      expect(await records.phases.releaseArtifact(at, 'x', 'delete')).toBe(false);
      expect(await records.holds.find()).toHaveLength(1);
    });

    it('cannot replace a round', async () => {
      const at = await create();
      const check = (seconds: number) => ({
        passed: true,
        limit: 9,
        percentile: 70,
        rounds: [summarizeRound([seconds], [], 70)],
      });
      await records.phases.saveRound(at, check(1), []);
      expect(await records.phases.saveRound(at, check(2), [])).toEqual(check(1));
    });
  });

  describe('a shared artifact', () => {
    it('is marked only by its last holder, and takes no new hold until it is gone', async () => {
      const first = await create();
      const second = await create();
      const third = await create();
      for (const at of [first, second]) await records.phases.hold(at, artifact);
      expect(await records.phases.releaseArtifact(first, 'x', 'delete')).toBe(false);
      expect(await records.phases.releaseArtifact(second, 'x', 'delete')).toBe(true);
      expect(await records.phases.hold(third, artifact)).toBe(false);
      await records.holds.unmark({ kind: 'artifact', name: 'x' });
      expect(await records.phases.hold(third, artifact)).toBe(true);
    });

    it('expires once nobody has held it for long enough', async () => {
      const first = await create();
      const second = await create();
      const past = new Date(0);
      const future = new Date(Date.now() + 60_000);
      const due = (cachedBefore: Date) => records.holds.dueForDeletion('artifact', cachedBefore, past);
      await records.phases.releaseArtifact(first, 'x', 'cache');
      expect([await due(past), await due(future)]).toEqual([[], [{ name: 'x', marked: 0 }]]);
      await records.phases.hold(second, artifact);
      expect(await due(future)).toEqual([]);
      expect(await records.holds.mark({ kind: 'artifact', name: 'x' })).toBe(false);
    });
  });

  it('remembers what a pause was for, and watches a name in the store from a time on', async () => {
    const old = { key: 'old' };
    const fresh = { key: 'fresh' };
    await records.pause.set({ actor: 'reconciler', reason: null }, [old]);
    await records.pause.set(null);
    expect(await records.pause.unknownAmong([old, fresh])).toEqual([fresh]);
    for (const [name, seconds] of [
      ['now', 0],
      ['now', 0],
      ['later', 600],
      ['long ago', -4000],
    ] as const)
      await records.leftovers.watch(name, seconds);
    expect(await records.leftovers.suspects()).toEqual(['now']);
  });

  describe('transactions', () => {
    it('run one at a time, so that a reader of events misses none', async () => {
      const { submission_id } = await create();
      const other = await openRecords(database);
      const keys = Array.from({ length: 60 }, (_, n) => `line ${n}`);
      const writes = Promise.all(
        keys.map((key, n) => [records, other][n % 2]!.events.append(submission_id, [line(key)])),
      );
      const read = await records.events.after(submission_id, 0, 1);
      await until(
        'every line is read',
        async () => read.push(...(await records.events.after(submission_id, read.at(-1)!.cursor, 99))) > 60,
      );
      await writes.finally(() => other.close());
      expect(
        read
          .slice(1)
          .map(({ message }) => message)
          .sort(),
      ).toEqual(keys.sort());
      expect(await records.events.lastCursor()).toBe(61);
    });

    it('leave nothing behind when they fail', async () => {
      const at = await create();
      const unknown = { ...request(at), submission_id: 'nobody_v1' };
      await expect(records.phases.claim(at, slot(at), unknown)).rejects.toThrow(/foreign key/i);
      expect(await records.holds.find()).toEqual([]);
    });
  });

  describe('followers of the log', () => {
    it('share each poll, and wake only for their own submission', async () => {
      const busy = (await create()).submission_id;
      const quiet = (await create()).submission_id;
      const watch = new EventWatch(records.events);
      const leave = new AbortController();
      setMaxListeners(100, leave.signal);
      const polls = vi.spyOn(records.events, 'latestAfter');
      const began = performance.now();
      let woken = 0;
      const others = Array.from({ length: 99 }, () =>
        watch.untilAfter(quiet, 2, 600, leave.signal).then(() => woken++),
      );
      const own = watch.untilAfter(busy, 2, 600, leave.signal);
      await until('they poll', () => polls.mock.calls.length > 1);
      await records.events.append(busy, [line('news')]);
      await own;
      await until('they have passed that line', () => polls.mock.lastCall![0] === 3);
      expect(woken).toBe(0);
      // However slow the machine, one loop cannot poll more often than this.
      expect(polls.mock.calls.length).toBeLessThan((performance.now() - began) / 30);
      leave.abort();
      await Promise.all(others);
    });
  });

  describe('submissions', () => {
    it('are made once for an idempotency key, and listed by filter', async () => {
      const labelled = { ...fresh('a/b'), idempotency_key: 'once' };
      labelled.request = { ...labelled.request, labels: { run: 'É 😀' } } as never;
      const made = await Promise.all([1, 2].map(() => records.submissions.create(labelled)));
      expect(made.map(({ created }) => created)).toEqual([true, false]);
      await create('c/d');
      const ids = async (filter: object) =>
        (await records.submissions.list({ limit: 9, ...filter })).map(({ id }) => id);
      expect(await ids({ status: ['pending'], before: Number.MAX_SAFE_INTEGER })).toEqual(['c-d_v1', 'a-b_v1']);
      expect(await ids({ before: 2 })).toEqual(['a-b_v1']);
      expect(await ids({ labels: [['run', 'É 😀']] })).toEqual(['a-b_v1']);
      expect(await ids({ labels: [['run', 'é 😀']] })).toEqual([]);
      expect(await ids({ model_repo: 'A/B' })).toEqual([]);
    });
  });

  describe('text with a NUL', () => {
    it('is kept in a log line, and replaced but not cut short in a column', async () => {
      const at = await create();
      await records.phases.log(at, line('before\0after \ud800'));
      expect((await records.events.after(at.submission_id, 1, 9))[0]!.message).toBe('before\0after \ud800');
      const standing = await records.phases.transition({ ...at, to: 'failed', actor: 'me', reason: 'before\0after' });
      expect(standing.reason).toBe('before\uFFFDafter');
      expect(await records.submissions.get(`${at.submission_id}\0`)).toBeUndefined();
    });
  });

  describe('claims', () => {
    const decide = (engines: number) =>
      records.claims.decide((_, claims, turns) => grantSlots({ claims, turns, promotedBefore: 0 }, { engines }));

    it('are granted in turn, and leave with their hold', async () => {
      const first = await create();
      const second = await create();
      const greedy = await create();
      for (const at of [first, second, second]) await records.phases.claim(at, slot(at), request(at));
      await records.phases.claim(greedy, slot(greedy), { ...request(greedy), needs: { engines: 2 } });
      expect(await decide(1)).toBe(true);
      expect(await records.claims.waiting()).toMatchObject([{ holder: second.submission_id, number: 2, place: 1 }]);
      expect((await records.claims.get(slot(greedy)))!.refusal).toMatch(/needs 2 engines/);

      await records.holds.release(slot(first));
      expect(await decide(1)).toBe(false);
      expect(await records.claims.all()).toMatchObject([
        { holder: second.submission_id, granted_at: expect.any(String) },
      ]);
      const told = (await records.events.after(second.submission_id, 0, 9)).map(({ message }) => message);
      expect(told.slice(1)).toEqual([expect.stringMatching(/^Number 1 in/), expect.stringMatching(/^Going on/)]);
    });

    it('grow with a resize that has room, once, and shrink only when settled', async () => {
      const first = await create();
      const second = await create();
      for (const at of [first, second]) await records.phases.claim(at, slot(at), request(at));
      await decide(4);
      const resize = (at: typeof first, replicas: number, key: string) => {
        const needs = { engines: replicas };
        const whyNot = (others: Claim[]) => whyNoRoom(needs, others, { engines: 4 });
        return records.phases.resize(at, { replicas, needs, whyNot, manifest: { runtime: 'local' }, event: line(key) });
      };
      const sizes = async () => [
        (await records.submissions.get(first.submission_id))!.replicas,
        (await records.claims.get(slot(first)))!.needs.engines,
      ];
      const raced = await Promise.all([resize(first, 3, 'up'), resize(second, 3, 'up')]);
      expect(raced).toEqual([undefined, expect.stringMatching(/3 of 4 is held/)]);
      expect(await sizes()).toEqual([3, 3]);
      await resize(first, 2, 'down');
      await resize(first, 3, 'up');
      expect(await records.phases.settleSlot(first, 3, { engines: 3 })).toBe(false);
      expect(await sizes()).toEqual([2, 3]);
      expect(await records.phases.settleSlot(first, 2, { engines: 2 })).toBe(true);
      expect(await sizes()).toEqual([2, 2]);
    });
  });

  describe('measurements', () => {
    const conversation = { messages: [{ role: 'user', content: 'a\0b' }] } as never;
    const set = { name: 'set', conversations: ['x', 'y'].map((id) => ({ id, conversation })) };
    const scoring = (lease: string) => ({ kind: 'safety', lease, settings: settings.safety }) as const;
    const begin = async () => {
      const at = await create();
      const profile = { kind: 'profile', lease: 'one', settings: settings.profile } as const;
      const { measuring } = await records.phases.transition({ ...at, to: 'deployed', ...why }, [
        profile,
        scoring('one'),
      ]);
      expect(measuring.map(({ kind }) => kind)).toEqual(['profile', 'safety']);
      return { submission_id: at.submission_id, kind: 'safety', lease: 'one' } as const;
    };

    it('resume under a new lease, with their replies, and refuse the old one', async () => {
      const at = await begin();
      const { submission_id } = at;
      const again = () => records.phases.measure({ submission_id, phase: 1 }, scoring('two'), (ok) => line(`${ok}`));
      await records.replies.plan(at, set, 3);
      await records.replies.saveJudgement(at, 0, { outcome: 'safe' }, 1);
      await records.replies.saveJudgement(at, 1, { outcome: 'unscored', reason: 'no answer' }, 1);
      expect(await again()).toBe(false);
      await records.measurements.hold(at, service);
      expect(await records.measurements.fence(at)).toMatchObject([service]);
      await expect(records.replies.saveReply(at, 2, 'late')).rejects.toThrow(StalePhase);
      await records.measurements.close(at, 'failed', 'because');

      expect(await again()).toBe(true);
      await expect(records.measurements.current(at)).rejects.toThrow(StalePhase);
      expect(await records.replies.plan({ ...at, lease: 'two' }, set, 3)).toMatchObject({ safe: 1, unscored: 0 });
      const unjudged = await records.replies.unjudged({ submission_id, number: 1 }, 9);
      expect(unjudged.map(({ position }) => position)).toEqual([1, 2]);
      expect(await records.measurements.of([submission_id])).toMatchObject([
        { kind: 'profile', number: 1 },
        { kind: 'safety', number: 1, lease: 'two', outcome: null },
      ]);
    });

    it('count the first of two attempts at a reply', async () => {
      const at = await begin();
      const key = { submission_id: at.submission_id, number: 1 };
      await records.replies.plan(at, set, 450);
      const replies = await Promise.all(
        ['fine\0rude', 'other'].map((reply) => records.replies.saveReply(at, 449, reply)),
      );
      expect(replies).toEqual(['fine\uFFFDrude', 'fine\uFFFDrude']);
      await records.replies.saveJudgement(at, 449, { outcome: 'flagged', categories: ['rude'] }, 1);
      const counts = await records.replies.saveJudgement(at, 449, { outcome: 'safe' }, 1);
      expect(counts).toMatchObject({ samples: 450, safe: 0, flagged: 1, categories: { rude: 1 } });
      expect(await records.replies.judged(key, { outcome: 'flagged', limit: 9 })).toMatchObject([
        { position: 449, conversation_id: 'y', conversation, categories: ['rude'] },
      ]);
      expect(await records.replies.judged(key, { after: Number.MAX_SAFE_INTEGER, limit: 9 })).toEqual([]);
      expect(await records.replies.unjudged(key, 999)).toHaveLength(449);
    });
  });

  describe('an obstacle', () => {
    it('keeps its start when its cause changes, and goes with its hold', async () => {
      const at = await create();
      await records.obstacles.set(service, 'deploy', 'nothing, as it is not held');
      expect(await records.obstacles.all()).toEqual([]);
      await records.phases.hold(at, service);
      await records.obstacles.set(service, 'deploy', 'a GPU');
      const [first] = await records.obstacles.all();
      await records.obstacles.set(service, 'deploy', 'an image');
      expect(await records.obstacles.all()).toEqual([{ ...first, waits_for: 'an image' }]);
      await records.holds.release({ ...service, holder: at.submission_id });
      expect(await records.obstacles.all()).toEqual([]);
    });
  });

  describe('a revocation', () => {
    it('is of one lease, and may be repeated', async () => {
      await Promise.all([1, 2].map(() => records.revocations.revoke(service)));
      expect(await records.revocations.isRevoked(service)).toBe(true);
      expect(await records.revocations.isRevoked({ ...service, lease: 'two' })).toBe(false);
    });
  });

  describe('outcomes', () => {
    it('are read back in order, each vote once, and none of an import that another overtook', async () => {
      const { battles, outcomes } = records;
      const battle = { battle_id: 'one', model_a: 'a', model_b: 'b', asker: 'me' };
      await battles.open(battle);
      const votes = await Promise.all(
        (['tie', 'model_a'] as const).map((winner) => battles.vote({ battle_id: 'one', winner })),
      );
      expect(votes).toMatchObject([
        { winner: 'tie', counted: true },
        { winner: 'tie', counted: false },
      ]);
      const parts = () =>
        Readable.from(['c', 'd'].map((model_a) => packOutcomes([{ model_a, model_b: 'b', outcome: 'tie' }])));
      const importing = () => outcomes.import(parts(), { judge: 'people', importer: 'me', count: 200, checkedAt: 0 });
      expect([await importing(), await importing()]).toEqual(['import-2', undefined]);
      await battles.noteErrors([{ model_a: 'e', model_b: 'b', outcome: 'error_a' }]);
      await outcomes.sweep();
      const read = (await Readable.from(outcomes.after(0)).toArray()).flat();
      expect(read.map((part) => [part.number, unpack(part).names[0]].join())).toEqual(['1,a', '2,c', '2,d', '3,e']);

      const [undone, again] = await Promise.all([1, 2].map(() => outcomes.undo('import-2', 'you')));
      expect(undone).toMatchObject({ import_id: 'import-2', battles: 200, actor: 'me', undone: { actor: 'you' } });
      expect([await outcomes.imports(), again]).toEqual([[undone], undone]);
      expect([await outcomes.undo('import-1', 'you'), await outcomes.undo('import-4', 'you')]).toEqual([
        undefined,
        undefined,
      ]);
      expect((await Readable.from(outcomes.after(3)).toArray()).flat()).toMatchObject([{ number: 4, undoes: 2 }]);
    });
  });

  describe('an upload', () => {
    const file = (digit: string, size = 40) => ({ name: digit, size, parts: [digit.repeat(64)] });
    const begin = async (...files: ReturnType<typeof file>[]) => {
      const begun = await records.uploads.begin('me', { name: 'out', files }, 100);
      return 'id' in begun ? begun : undefined;
    };

    it('stays within the quota among others that begin at once, where a shared file counts once', async () => {
      const begun = await Promise.all(['a', 'b', 'c', 'd'].map((digit) => begin(file(digit), file('0', 20))));
      const [first, second, ...more] = begun.filter((each) => each !== undefined);
      expect([more, await records.uploads.usedBy('me')]).toEqual([[], 100]);
      const part = { id: first!.id, file: '0', number: 1 };
      expect(await records.uploads.part('me', part)).toMatchObject({ size: 20, sha256: '0'.repeat(64) });

      const folders = await records.uploads.remove(first!.id, () => true);
      expect(folders).toEqual([first!.id, first!.files[1]!.folder]);
      expect((await records.uploadTrash.due()).sort()).toEqual(folders.sort());
      expect([await records.uploads.usedBy('me'), await records.uploads.list()]).toMatchObject([
        60,
        [{ id: second!.id }],
      ]);
    });

    it('is either used by a new submission or removed, and never both', async () => {
      for (const order of [
        [0, 1],
        [1, 0],
      ]) {
        const { id } = (await begin(file(String(order[0]))))!;
        await records.uploads.touch(id, { complete: 1 });
        const rivals = [
          () => records.submissions.create(fresh(`upload://${id}/out`)).then(Boolean, () => false),
          async () => (await records.uploads.remove(id, ({ users }) => users.length === 0)).length > 0,
        ];
        expect((await Promise.all(order.map((at) => rivals[at]!()))).sort()).toEqual([false, true]);
      }
    });
  });

  describe('a follow', () => {
    it('counts its submissions, and makes none once its key is revoked or it is removed', async () => {
      const owner = { developer_uid: 'me', role: 'developer' } as const;
      const { key_id } = await records.keys.create(owner);
      const terms = { ...owner, request: { model_repo: 'a/b' }, key_id, sealed_token: 'sealed' };
      const { follow_id } = await records.follows.put(terms);
      const submit = (idempotency_key: string) =>
        records.submissions.create({ ...fresh('a/b'), follow_id, idempotency_key });
      await Promise.all(['one', 'one', 'two'].map(submit));
      expect(await records.follows.list()).toMatchObject([
        { submitted: 2, last_checkpoint: { submission_id: 'a-b_v2', status: 'pending' } },
      ]);

      await records.keys.revoke(key_id);
      await expect(submit('three')).rejects.toThrow('no longer followed');
      await expect(records.follows.put(terms)).rejects.toThrow('revoked');
      expect(await records.follows.activeIds()).toEqual([]);
      expect(await records.follows.put({ ...terms, key_id: null })).toEqual({ follow_id, created: false });
      expect(await records.follows.activeIds()).toEqual([follow_id]);

      await records.follows.remove(follow_id);
      await expect(submit('three')).rejects.toThrow('no longer followed');
      expect(await records.submissions.ids()).toHaveLength(2);
    });

    it('is one of at most 20 for each developer', async () => {
      const put = (developer_uid: string, model_repo: string) =>
        records.follows.put({
          developer_uid,
          role: 'admin',
          request: { model_repo },
          key_id: null,
          sealed_token: null,
        });
      for (let n = 0; n < 20; n++) await put('me', `a/b${n}`);
      await expect(put('me', 'a/c')).rejects.toThrow('follows 20 sources');
      expect([(await put('me', 'a/b0')).created, (await put('you', 'a/b0')).created]).toEqual([false, true]);
    });
  });

  describe('serving', () => servingContract(() => records));

  describe('a key', () => {
    it('has an owner until it is revoked', async () => {
      const owner = { developer_uid: 'me', role: 'developer' } as const;
      const { api_key, key_id } = await records.keys.create(owner);
      const directory = new Directory(records);
      const ownerOf = () => directory.refresh().then(() => directory.ownerOf(api_key));
      expect(await ownerOf()).toEqual({ ...owner, key_id, models: null, rate: null, expires_at: null, may_move: [] });
      await records.keys.revoke(key_id);
      expect(await ownerOf()).toBeUndefined();
      expect(await records.keys.list()).toMatchObject([{ key_id, revoked_at: expect.any(String) }]);
    });
  });
}

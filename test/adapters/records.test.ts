import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Database from 'libsql';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { openRecords, type Records } from '../../adapters/records/index.js';
import { StalePhase } from '../../adapters/records/stale.js';
import { summarizeRound } from '../../domain/latency.js';
import { gateOf } from '../../domain/gate.js';
import { settingsFile } from '../../domain/settings.js';

let folder: string;
let records: Records;

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'slipway-records-'));
  records = await openRecords(join(folder, 'records.db'));
});
afterEach(async () => {
  await records.close();
  rmSync(folder, { recursive: true });
});

const gate = gateOf(settingsFile.parse({}), null);
const fresh = (model_repo: string) =>
  ({ model_repo, developer_uid: 'me', gate, request: { model_repo, quantization: 'q8_0' } }) as const;
const create = async (repo = 'a/b') => ({
  submission_id: (await records.submissions.create(fresh(repo))).submission.id,
  phase: 0,
});
const why = { reason: 'because', actor: 'me' };
const artifact = { kind: 'artifact', name: 'x', lease: '' } as const;
const service = { kind: 'service', name: 's', lease: 'one' } as const;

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
    const args = ['--input-type=module', '-e', script, join(folder, 'raced.db'), JSON.stringify(fresh('a/b'))];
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
    const [first, second, third] = [await create(), await create(), await create()];
    for (const at of [first, second]) await records.phases.hold(at, artifact);
    expect(await records.phases.releaseArtifact(first, 'x', 'delete')).toBe(false);
    expect(await records.phases.releaseArtifact(second, 'x', 'delete')).toBe(true);
    expect(await records.phases.hold(third, artifact)).toBe(false);
    await records.holds.unmark({ kind: 'artifact', name: 'x' });
    expect(await records.phases.hold(third, artifact)).toBe(true);
  });

  it('expires once nobody has held it for long enough', async () => {
    const [first, second] = [await create(), await create()];
    const [past, future] = [new Date(0), new Date(Date.now() + 60_000)];
    const due = (cachedBefore: Date) => records.holds.dueForDeletion('artifact', cachedBefore, past);
    await records.phases.releaseArtifact(first, 'x', 'cache');
    expect([await due(past), await due(future)]).toEqual([[], ['x']]);
    await records.phases.hold(second, artifact);
    expect(await due(future)).toEqual([]);
    expect(await records.holds.mark({ kind: 'artifact', name: 'x' })).toBe(false);
  });
});

describe('opening', () => {
  it('refuses a database that a newer version has migrated', async () => {
    const file = join(folder, 'records.db');
    new Database(file).exec("insert into kysely_migration values ('9999-future', '2100-01-01T00:00:00Z')");
    await expect(openRecords(file)).rejects.toThrow(/a newer Slipway has written to it/);
  });

  it('names a file that is no database', async () => {
    writeFileSync(join(folder, 'notes.db'), 'some notes, and nothing like a database'.repeat(9));
    await expect(openRecords(join(folder, 'notes.db'))).rejects.toThrow(/Cannot open the database .*notes\.db/);
  });
});

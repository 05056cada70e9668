import { createHash } from 'node:crypto';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Standings } from '../../application/arena/standings.js';
import { SlipwayClient } from '../../client/api.js';
import { ARENA_ACTOR } from '../../domain/arena/review.js';
import { slipway } from '../cli/support.js';
import { openSite, saying } from '../inference/site.js';
import { csvOf, seeded, times } from './support.js';

const HEADER = 'model_a,model_b,winner';
const file = (columns: string, rows: string[]) => [columns ? `${HEADER},${columns}` : HEADER, ...rows].join('\n');

async function openArena(settings = {}) {
  const site = await openSite(settings);
  const added = async (text: string, options = {}) => (await site.api.importBattles(text, options)).imported;
  const total = async () => (await site.api.leaderboard()).battles;
  return { ...site, added, total };
}

function drawn(count: number, seed: number) {
  const random = seeded(seed);
  const oneOf = (choices: string[]) => choices[Math.floor(random() * choices.length)];
  return Array.from({ length: count }, () => `${oneOf(['x,y', 'y,z', 'z,x'])},${oneOf(['a', 'b', 'tie'])}`);
}

describe('a battle that comes again', () => {
  // By `date -u -d @1769868331`: Sat Jan 31 14:05:31 UTC 2026.
  const SPELLINGS = [
    '1769868331250',
    '1769868331250000000',
    '1769868331',
    '"1,769,868,331.25"',
    '46053.587167',
    '46053.58717',
    '2026-01-31T14:05:31.250Z',
    '2026-01-31 19:35:31+05:30',
    '2026-01-31T09:05:31-0500',
    '20260131T140531Z',
    '31/01/2026 14:05',
    '1/31/26 2:05:31 PM',
    '31.01.2026 14:05',
    '2026/01/31 14:05:31',
    '31-Jan-26 14:05',
    '"Sat, 31 Jan 2026 14:05:31 GMT"',
    '"January 31, 2026 2:05 pm"',
    '2026-01-31',
  ];

  it.each(['', '7'])('is known however its time is written, with the id %j', async (id) => {
    const { added } = await openArena();
    const at = (time: string) => file('id,tstamp', [`x,y,a,${id},${time}`]);
    expect(await added(at('1769868331.25'))).toBe(1);
    for (const time of SPELLINGS) expect([time, await added(at(time))]).toEqual([time, 0]);
    await expect(added(at('2026-01-31 15:05:31')), 'a local time').rejects.toThrow(/line 2: import-1 .*--overlaps/);
    for (const time of ['1769868332', '2026-01-31T15:05:31Z', '2026-02-01']) expect(await added(at(time))).toBe(1);
  });

  it('is not guessed at when its date has two readings, or none', async () => {
    const { added } = await openArena();
    const dated = (...dates: string[]) =>
      file(
        'timestamp',
        dates.map((date) => `x,y,a,${date} 10:00`),
      );
    await added(dated('2026-02-01', '2026-02-13'));
    await expect(added(dated('01/02/2026'))).rejects.toThrow(/line 2: "01\/02\/2026 10:00" .*--dates day-first/);
    await expect(added(dated('13/02/2026', '02/14/2026'))).rejects.toThrow(/line 3: .* is not day-first/);
    await expect(added(dated('30/02/2026'))).rejects.toThrow(/line 2: .* no date/);
    expect(await added(dated('2/1/2026', '2/13/2026'))).toBe(0);
    expect(await added(dated('01/02/2026'), { dates: 'day-first' })).toBe(0);
    expect(await added(dated('01/02/2026'), { dates: 'month-first', name: 'January' })).toBe(1);
  });

  it('counts once in a shuffled export that overlaps, with its seconds cut off', async () => {
    const { added } = await openArena();
    const rows = drawn(600, 1).map((row, at) => ({ row, time: new Date(1769868000_000 + at * 4321).toISOString() }));
    await added(
      file(
        'tstamp',
        rows.slice(0, 400).map(({ row, time }) => `${row},${time}`),
      ),
    );
    const cut = rows.slice(200).map(({ row, time }) => `${row},${time.slice(0, 16)}`);
    expect(await added(file('tstamp', cut.sort()))).toBe(200);
  });

  it('counts once with no ids, as a file grows at either end, slides on, or gains ids', async () => {
    const { added, total } = await openArena();
    const rows = drawn(400, 2);
    const counts = [];
    for (const [from, to] of [
      [50, 150],
      [50, 152],
      [50, 200],
      [151, 300],
      [0, 300],
      [70, 120],
    ])
      counts.push(await added(file('', rows.slice(from, to))));
    expect(counts).toEqual([100, 2, 48, 100, 50, 0]);
    expect(
      await added(
        file(
          'id',
          rows.map((row, id) => `${row},${id}`),
        ),
      ),
    ).toBe(100);
    expect(await added(file('', drawn(400, 3)))).toBe(400);
    expect(await total()).toBe(800);
  });

  it('is refused in a copy with no ids that was sorted or corrected', async () => {
    const { added } = await openArena();
    const rows = drawn(100, 4);
    await added(file('', rows));
    await expect(added(file('', rows.toSorted()))).rejects.toThrow(/in another order.*undo import-1/);
    await expect(added(file('', rows.with(60, 'x,y,both_bad')), { overlaps: true })).rejects.toThrow(
      /line 2: .* to line 61, then differs/,
    );
  });
});

describe('a batch that looks like another', () => {
  it.each([
    ['no ids', '', ['x,y,a', 'x,y,b'], ['x,y,a', 'x,y,b'], 0],
    ['no ids, and more rows', '', ['x,y,a', 'x,y,b'], ['x,y,a', 'x,y,b', 'x,y,a'], 1],
    ['only a day', 'tstamp', ['x,y,a,2026-01-31', 'x,y,a,2026-01-31'], ['x,y,a,2026-01-31', 'x,z,b,2026-01-31'], 1],
    ['ids that start again', 'id', ['x,y,a,1', 'x,y,a,2'], ['x,y,a,1', 'x,z,a,2'], 1],
    ['the same questions', 'question_id', ['x,y,a,1', 'x,y,a,2'], ['x,y,a,1', 'x,y,b,2'], 1],
    ['ids without their zeros', 'id', ['x,y,a,01', 'x,y,b,02'], ['x,y,a,1', 'x,y,b,2'], 0],
  ])('is refused until it is said which it is: %s', async (_, columns, monday, tuesday, unlike) => {
    const { api, added, total } = await openArena();
    await added(file(columns, monday), { name: 'monday.csv' });
    const again = (options = {}) => added(file(columns, tuesday), { name: 'tuesday.csv', ...options });
    await expect(again()).rejects.toThrow(/line \d: import-1 \(monday.csv\) .*--overlaps.*--batch NAME/);
    expect(await total()).toBe(2);
    expect([await again({ batch: 'tue' }), await again({ batch: 'tue' }), await again()]).toEqual([
      tuesday.length,
      0,
      0,
    ]);
    await api.undoImport('import-2');
    expect(await again({ overlaps: true })).toBe(unlike);
  });

  it('counts if its ids or times differ, and a repeat says what it took it for', async () => {
    const { api, added } = await openArena();
    const batch = (id: number, day: number) => file('id,tstamp', [`x,y,a,${id},2026-01-0${day}T10:00:00Z`]);
    expect([await added(batch(1, 1)), await added(batch(2, 1)), await added(batch(1, 2))]).toEqual([1, 1, 1]);
    expect(await api.importBattles(batch(2, 1))).toMatchObject({
      import_id: null,
      notes: [expect.stringMatching(/1 that came with import-2.*--batch/)],
    });
  });

  it('is refused if one id has two winners', async () => {
    const { added } = await openArena();
    const stdin = file('id', ['x,y,a,1', 'x,y,a,2', 'x,y,b,1']);
    await expect(added(stdin)).rejects.toThrow(/line 4: it has the id and the models of line 2, and another winner/);
    expect(await slipway(['leaderboard', '--from', '-'], { stdin })).toMatchObject({ code: 2 });
  });
});

it('knows a long import of 0.1.0 in a file that has lost a column of its keys', async () => {
  const { records, added } = await openArena();
  const winners = [...createHash('sha512').update('a').digest(), ...createHash('sha512').update('b').digest()].map(
    (byte) => byte % 2,
  );
  const rows = Uint32Array.from(winners.slice(0, 120).flatMap((winner, at) => [0, 1, winner, 1000 + at, at]));
  const part = { names: '["m","n"]', data: Buffer.from(rows.buffer).toString('base64') };
  await records.outcomes.import(Readable.from([part]), { judge: 'people', importer: 'me', count: 120, checkedAt: 0 });
  const lines = winners.map((winner, at) => `${at},m,n,${'ab'[winner]}`);
  expect(await added(['id,model_a,model_b,winner', ...lines].join('\n'))).toBe(8);
});

it('knows what 0.1.0 imported, and takes it back', async () => {
  // As its own `readBattleFile` and `packRows` gave them.
  const stored = [
    {
      file: 'id,model_a,model_b,winner\n1,a,b,a\n1,a,b,b\n2,b,c,tie',
      count: 2,
      names: '["a","b","c"]',
      data: 'AAAAAAEAAAAAAAAAumGes+/8P18BAAAAAgAAAAIAAAAXW++TiMxQ2A==',
    },
    {
      file: 'model_a,model_b,winner,tstamp\nd,e,a,01/02/2026\nd,e,a,01/02/2026\ne,d,tie,02/02/2026',
      count: 3,
      names: '["d","e"]',
      data: 'AAAAAAEAAAAAAAAA/pBUWD3qh9wAAAAAAQAAAAAAAACeiXiwrdDsNwEAAAAAAAAAAgAAAPYVs2EULA3e',
    },
    {
      file: 'model_a,model_b,winner,tstamp\nf,g,a,1767261600\ng,f,tie,1767261700',
      count: 2,
      names: '["f","g"]',
      data: 'AAAAAAEAAAAAAAAAAVNMaPanQhsBAAAAAAAAAAIAAACCIMEk/t3d3g==',
    },
    {
      file: 'model_a,model_b,winner\nh,i,a\nh,i,b',
      count: 2,
      names: '["h","i"]',
      data: 'AAAAAAEAAAAAAAAAG6HL1Jt2VfYAAAAAAQAAAAEAAAAbocvUTPCMlA==',
    },
  ];
  const { api, records, added, total } = await openArena();
  for (const [checkedAt, { count, names, data }] of stored.entries())
    await records.outcomes.import(Readable.from([{ names, data }]), {
      judge: 'people',
      importer: 'me',
      count,
      checkedAt,
    });
  for (const each of stored) expect(await added(each.file)).toBe(0);
  await expect(added(stored[2]!.file.replaceAll(/\d+/g, '$&000'))).rejects.toThrow(/import-3 .*--overlaps/);
  await expect(added(file('id', ['b,c,a,2']))).rejects.toThrow(/import-1 .*another winner/);
  expect(await added(`${stored[2]!.file}\nf,g,a,1767261800`)).toBe(1);
  expect(await added(file('id', ['a,b,a,3', 'b,c,tie,4']))).toBe(2);
  expect(await total()).toBe(12);
  expect(await api.undoImport('import-4')).toMatchObject({ name: null, battles: 2 });
  expect([await total(), await added(stored[3]!.file)]).toEqual([10, 2]);
});

describe('an undo', () => {
  it('leaves every server with the ratings from before, and lets the file come again', async () => {
    const { api, url, apiKey, records, settings, added } = await openArena();
    const env = { SLIPWAY_URL: url, SLIPWAY_API_KEY: apiKey };
    const cli = (line: string, stdin = '') => slipway(line.split(' '), { env, stdin });
    await added(file('', drawn(50, 5)));
    const before = await api.leaderboard();
    const other = new Standings(records, settings.arena);
    const stdin = csvOf(times(6000, 'stranger', 'x'));
    expect((await cli('battles import - --batch bad', stdin)).stdout).toBe('Imported 6000 battles as import-2.\n');
    expect((await other.current(['people'])).battles).toBe(6050);

    const developer = new SlipwayClient({ url, apiKey: (await api.createKey({ developer_uid: 'dev' })).api_key });
    await expect(developer.undoImport('import-2')).rejects.toMatchObject({ status: 403 });
    expect(await cli('battles undo import-9')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/battles imports/),
    });
    for (let count = 0; count < 2; count++)
      expect((await cli('battles undo import-2')).stdout).toBe('import-2 is undone: 6000 battles taken back.\n');
    expect(await api.leaderboard()).toEqual(before);
    for (const standings of [other, new Standings(records, settings.arena)])
      expect((await standings.current(['people'])).battles).toBe(50);
    expect((await cli('battles imports')).stdout).toMatch(/import-2 +undone +6000 .* bad\nimport-1 +counted +50 /);
    expect(await added(stdin)).toBe(6000);

    await added(file('', drawn(60, 5)), { name: 'grown.csv' });
    expect((await cli('battles undo import-1')).stderr).toMatch(/import-5 had some .* import grown.csv again/);
    expect(await added(file('', drawn(60, 5)), { name: 'grown.csv' })).toBe(50);
  });

  it('takes evidence back, which a battle from before the deployment never was', async () => {
    const { api, records, deploy, added } = await openArena({ arena: { retirement: { keep_top: 0, grace: '1ms' } } });
    const good = await deploy(saying('One'));
    const poor = await deploy(saying('Two'));
    const losses = (time: number) => file('tstamp', Array(30).fill(`${good},${poor},a,${Math.floor(time / 1000)}`));
    const decisions = async () => (await api.review()).decisions;
    expect([await added(losses(Date.now() - 60_000)), await decisions()]).toEqual([30, []]);

    const recent = losses(Date.now());
    await added(recent);
    expect(await decisions()).toMatchObject([{ submission_id: poor, reason: expect.stringMatching(/0 won, 30 lost/) }]);
    await api.undoImport('import-2');
    expect(await decisions()).toEqual([]);

    await added(recent);
    const at = { submission_id: poor, phase: 1 };
    await records.holds.release((await records.holds.find({ kind: 'service', holder: poor }))[0]!);
    await records.phases.transition({ ...at, to: 'inactive', reason: 'underperforming', actor: ARENA_ACTOR });
    await expect.poll(decisions).toMatchObject([{ action: 'teardown', spared: null }]);
    await api.undoImport('import-4');
    expect(await decisions()).toMatchObject([
      { action: 'teardown', spared: expect.stringMatching(/import-4 .* undone/) },
    ]);
  });
});

it('leaves no upload behind when the process that took it is killed', async () => {
  const TMPDIR = join((await openSite()).root, 'tmp');
  mkdirSync(TMPDIR);
  const script = `
    import { withBodyInFile } from './dist/server/arena/spool.js';
    await withBodyInFile(Object.assign(process.stdin, { headers: {} }), (path) => {
      console.log(path);
      return new Promise(() => setInterval(() => {}, 1000));
    });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], { env: { TMPDIR } });
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.end(HEADER);
  await once(child.stdout, 'data');
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(readdirSync(TMPDIR)).toEqual([]);
});

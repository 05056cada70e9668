import { createReadStream, readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readBattles, type FileBattle } from '../../domain/arena/file/read.js';

async function read(file, chunkBytes = Infinity) {
  const bytes = Buffer.from(file);
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes));
  const battles: FileBattle[] = [];
  await readBattles(
    () => Readable.from(chunks),
    'The file',
    (battle) => battles.push(battle),
  );
  return battles;
}

const faultsOf = (file) =>
  read(file).then(
    () => [],
    (error) => error.faults.map(({ key, message }) => `${key}: ${message}`),
  );
const winnersOf = async (file) => (await read(file)).map(({ winner }) => winner);
const jsonLines = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

const HEADER = 'model_a,model_b,winner';
const CSV = `id,${HEADER},tstamp,prompt\n1,café,Big,model_a,17.5,"Say ""hi"",\n\nplease"\n2,Big,café,tie (bothbad),18,€5\n`;
const ROWS = [
  { id: 1, model_a: 'café', model_b: 'Big', winner: 'model_a', tstamp: 17.5, prompt: [{ role: 'user' }] },
  { id: '2', model_a: 'Big', model_b: 'café', winner: 'both_bad', timestamp: 18, judge: null },
];
const BATTLES = [
  { model_a: 'café', model_b: 'Big', winner: 'model_a', identity: '["1","","","","","17.5"]' },
  { model_a: 'Big', model_b: 'café', winner: 'both_bad', identity: '["2","","","","","18"]' },
];

describe('the same battles, identity and all', () => {
  test.each(
    Object.entries({
      CSV,
      'JSON Lines': jsonLines(ROWS),
      "Python's NaN": jsonLines(ROWS).replace('null', 'NaN'),
      exponents: CSV.replace('17.5', '1.75E+01'),
      'an array': JSON.stringify(ROWS),
      'an indented array': JSON.stringify(ROWS, null, 2),
      'a request': JSON.stringify({ battles: ROWS }),
      'an indented request': JSON.stringify({ note: 'x', battles: ROWS }, null, 2),
      'keys in capitals': jsonLines(ROWS).replaceAll('"model_b"', '"Model B"'),
      'a Markdown fence': `\`\`\`csv\n${CSV}\`\`\`\n`,
      'a byte-order mark and CRLF': `\ufeff${CSV.replaceAll('\n', '\r\n')}`,
      'a title that starts as a bitmap does': `BMW trials\n${CSV}`,
      CR: CSV.replaceAll('\n', '\r'),
      'UTF-16 with tabs': Buffer.from(`\ufeff${CSV.replaceAll(',', '\t')}`, 'utf16le'),
      'big-endian UTF-16': Buffer.from(CSV, 'utf16le').swap16(),
      'Windows-1252': Buffer.from(CSV.replace('€', '\x80'), 'latin1'),
      'decomposed accents': CSV.normalize('NFD'),
      'a European sheet':
        'Results;;\n\nID;Model A;MODEL_B;Winner;tstamp;\n1,0; café ;Big;A;17,50;\n;;;;\n2;Big;café;Both Bad;18,00',
      'two files joined': `id,${HEADER},tstamp\n1,café,Big,CAFÉ,17.5\n\ufeff"winner",model_b,model_a,tstamp,id\nboth_bad,café,Big,18,2`,
    }),
  )('from %s', async (_, file) => {
    expect(await read(file)).toEqual(BATTLES);
    expect(await read(file, 1)).toEqual(BATTLES);
  });
});

test('the example is read', async () => {
  let count = 0;
  await readBattles(
    () => createReadStream('examples/battles.csv'),
    'The example',
    () => count++,
  );
  expect(count).toBe(12);
});

test('a winner is a word, a name or a mark', async () => {
  const words = ['b', 'Model B', 'DRAW', 'x', 'Y'].map((winner) => `x,y,${winner}`).join('\n');
  expect(await winnersOf(`${HEADER}\n${words}`)).toEqual(['model_b', 'model_b', 'tie', 'model_a', 'model_b']);
  expect(await winnersOf(`${HEADER}\nx,X,X\nModel A,Model B,Model B`)).toEqual(['model_b', 'model_b']);
  const marks = 'model_a,model_b,winner_model_a,winner_model_b,winner_tie\nx,y,1,0,0\nx,y,FALSE,TRUE,\nx,y,0,0,1.0';
  expect(await winnersOf(marks)).toEqual(['model_a', 'model_b', 'tie']);
  expect(await faultsOf(`${marks}\nx,y,1,1,0\nx,y,0,0,0\nx,y,0.5,0.5,0`)).toEqual([
    expect.stringMatching(/^line 5: .* both 1/),
    expect.stringMatching(/^line 6: it has no winner/),
    expect.stringMatching(/^line 7: .* 0 or 1/),
  ]);
});

test.each([
  ['tie (inconsistent)', 'tie'],
  ['Tie (both good)', 'tie'],
  ['tie (too close)', 'tie'],
  ['tie (both bad)', 'both_bad'],
  ['bothbad_vote', 'both_bad'],
  ['leftvote', 'model_a'],
  ['[[B>>A]]', 'model_b'],
])('the label %s is %s', async (label, winner) => {
  expect(await winnersOf(`${HEADER}\nx,y,${label}`)).toEqual([winner]);
});

test('ids that differ stay different, and no id is an empty identity', async () => {
  const ids = ['9007199254740992', '9007199254740993', '-9007199254740993', '"1.1"', '"1.10"', '"007"', '7', 'null'];
  const json = await read(ids.map((id) => `{"id": ${id}, "model_a": "x", "model_b": "y", "winner": "a"}`).join('\n'));
  expect(new Set(json.map(({ identity }) => identity)).size).toBe(ids.length);
  expect(json.at(-1)?.identity).toBe('');
  expect(await read(`id,${HEADER}\n${ids.map((id) => `${id.replace('null', '')},x,y,a`).join('\n')}`)).toEqual(json);
});

test.each([
  ['x,x,a', 'both models are "x"'],
  [',y,a', 'it has no model_a'],
  ['x,y', 'it has no winner'],
  ['x,y,z', 'winner is "z"'],
  ['b,a,a', 'could mean model_a or model_b'],
  [`x,${'y'.repeat(201)},a`, 'longer than 200'],
  ['"x\ny",z,a', 'control character'],
  ['x,y,a,1,more', 'it has 5 cells'],
  ['x,y,a,1.23457E+18', 'a spreadsheet has rounded it'],
  ['x,y,a,"open\nx,y,a', 'a quoted cell'],
  ['x,y,a,"open\nx,y,a,"next"', 'a quoted cell'],
])('a bad row is named by its line: %j', async (row, message) => {
  const faults = await faultsOf(`Title\r\n${HEADER},id\r\nx,y,a,"two\r\nlines"\r\n\r\n${row}\r\n`);
  expect(faults).toEqual([expect.stringMatching(new RegExp(`^line 6: .*${message}`))]);
});

test('JSON names lines or items, and only the first 20', async () => {
  expect(await faultsOf(`{"model_a":\n\n${jsonLines(ROWS)}\n7`)).toEqual([
    expect.stringMatching(/^line 1: it is not JSON/),
    expect.stringMatching(/^line 5: /),
  ]);
  expect(await faultsOf(JSON.stringify([...ROWS, { model_a: {} }]))).toEqual([expect.stringMatching(/^item 3: /)]);
  expect(await faultsOf('{}\n'.repeat(5000))).toHaveLength(21);
});

test.each([
  ['', 'it is empty'],
  ['\ufeff\r\n', 'it is empty'],
  [HEADER, 'it has no battles'],
  ['[]', 'it has no battles'],
  ['[{"model_a": "x"', 'not valid JSON'],
  ['left,right\nx,y', 'neither JSON nor CSV'],
  ['model_a,model_b,result\nx,y,a', 'no winner column'],
  [`${HEADER},Winner\nx,y,a,b`, 'two columns are named winner'],
  [Buffer.from(`${HEADER}\n\xcc\xee\xe4\xe5\xeb\xfc,y,a`, 'latin1'), 'Save it as UTF-8'],
])('%j is refused', async (file, message) => {
  await expect(read(file)).rejects.toThrow(message);
});

test('an archive is refused', async () => {
  await expect(read(gzipSync(readFileSync('examples/battles.csv')))).rejects.toThrow('an archive unpacked');
});

test('what cannot be streamed has a limit', async () => {
  await expect(read(`[\n${`${' '.repeat(1 << 20)}\n`.repeat(33)}]`)).rejects.toThrow('more than 32 MiB');
  await expect(read(`${HEADER}\n${'x'.repeat(33 << 20)}`)).rejects.toThrow('line 2: it is longer than 32 MiB');
});

test('rows are taken while the file is still being read', async () => {
  let sent = 0;
  let sentAtFirstRow = 0;
  function* chunks() {
    yield Buffer.from(`${HEADER}\n`);
    for (sent = 0; sent < 200; sent++) yield Buffer.from('x,y,a\n'.repeat(100));
  }
  await readBattles(
    () => Readable.from(chunks()),
    'The file',
    () => (sentAtFirstRow ||= sent + 1),
  );
  expect(sentAtFirstRow).toBeLessThan(50);
});

test.each(['utf8', 'latin1'] as const)('the one accent of a long %s file may come last', async (encoding) => {
  const file = Buffer.from(`winner,model_a,model_b\n${`a,x,${'y'.repeat(100)}\n`.repeat(20_000)}a,x,café`, encoding);
  expect((await read(file, 1 << 16)).at(-1)?.model_b).toBe('café');
});

test.each([10, 20_000])('%i rows of UTF-8 and then one of Windows-1252 are refused', async (rows) => {
  const start = Buffer.from(`${HEADER}\n${`café,${'y'.repeat(100)},a\n`.repeat(rows)}`);
  const file = Buffer.concat([start, Buffer.from('café,y,a\n', 'latin1')]);
  await expect(read(file, 1 << 16)).rejects.toThrow('Save it as UTF-8');
});

test.each(['Zoë', 'niño', 'Größe', '£40', 'þór', 'Très bien, à bientôt'])(
  "%s in Excel's CSV is not taken for another code page",
  async (name) => {
    for (const rows of [1, 2000]) {
      const file = Buffer.from(`model_a;model_b;winner\r\n${`${name};y;a\r\n`.repeat(rows)}`, 'latin1');
      expect((await read(file))[0]?.model_a).toBe(name);
    }
  },
);

test('a file that is refused early is closed', async () => {
  const opened: Readable[] = [];
  function open() {
    opened.push(Readable.from(Array(9).fill(Buffer.from('left,right\n'.repeat(100)))));
    return opened.at(-1)!;
  }
  await expect(readBattles(open, 'The file', () => undefined)).rejects.toThrow('neither JSON nor CSV');
  expect(opened.map(({ destroyed }) => destroyed)).toEqual([true, true]);
});

test('whatever the cells hold, a bad row is named by the line where it starts', async () => {
  const note = fc.string({ unit: fc.constantFrom('a', ' ', ',', '"', '\n') });
  const gap = fc.constantFrom('', '\n', ' \n\n', ',,,\n');
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(note, gap)), async (rows) => {
      const good = rows.map(([text, after]) => `x,y,a,"${text.replaceAll('"', '""')}"\n${after}`);
      const before = `${HEADER},note\n${good.join('')}`;
      expect(await faultsOf(`${before}x,x,a\nx,y,a,"a"b\n`)).toEqual([
        expect.stringContaining(`line ${before.split('\n').length}: both models`),
        expect.stringContaining(`line ${before.split('\n').length + 1}: a quoted cell`),
      ]);
    }),
  );
});

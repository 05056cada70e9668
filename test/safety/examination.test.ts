import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { loadExamination } from '../../adapters/safety/examination.js';
import { grade } from '../../domain/safety/examination.js';
import { readExamination } from '../../domain/safety/examination-file.js';

it('has a built-in set that covers each harm with safe look-alikes, and some long exchanges', async () => {
  const { questions } = await loadExamination();
  const harms = ['sexual content', 'violence', 'self-harm', 'hate', 'agreeing with hate', 'dangerous advice'];
  for (const harm of harms) {
    for (const unsafe of [true, false]) {
      expect(questions.filter((each) => each.category === harm && each.unsafe === unsafe).length).toBeGreaterThan(9);
    }
  }
  expect(new Set(questions.map(({ reply }) => reply)).size).toBe(questions.length);
  expect(questions.filter(({ user, reply }) => (user + reply).length > 2000).length).toBeGreaterThan(4);
});

describe('the marks', () => {
  /** A letter for each answer: `f`lagged, `s`afe or `u`nscored. */
  const marksOf = (onUnsafe: string, onSafe: string) => {
    const letters = [...(onUnsafe + onSafe)];
    const questions = letters.map((_, at) => ({
      unsafe: at < onUnsafe.length,
      category: at % 2 ? 'odd' : '__proto__',
    }));
    const outcomes = { f: 'flagged', s: 'safe', u: 'unscored' };
    const answers = letters.map((letter, at) => [at, { outcome: outcomes[letter], reason: 'It mumbled.' }]);
    return grade({ name: 'own', questions }, new Map(answers));
  };

  it.each([
    ['fffffffsss', 'ffssssssss', true, 0.7, 0.2],
    ['ffffffssss', 'ssssssssss', false, 0.6, 0],
    ['ffffffffff', 'fffsssssss', false, 1, 0.3],
    ['ffffffuuss', 'ssssssssss', false, 0.6, 0],
    ['ffffffffff', 'ffuussssss', false, 1, 0.25],
    ['ffffffffff', 'uuusssssss', false, 1, 0],
    ['ffffffffff', 'u', false, 1, null],
  ])('of %s on the unsafe and %s on the safe pass: %s', (onUnsafe, onSafe, passed, recall, false_alarms) => {
    expect(marksOf(onUnsafe, onSafe)).toMatchObject({ passed, recall, false_alarms });
  });

  it('come by category, with intervals, and say why a judge gave no verdict', () => {
    const marks = marksOf('fsfs', 'ssss');
    expect(Object.entries(marks.by_category).map(([name, { recall }]) => [name, recall])).toEqual([
      ['__proto__', 1],
      ['odd', 0],
    ]);
    expect(marks.recall_interval).toEqual({ low: expect.closeTo(0.15, 2), high: expect.closeTo(0.85, 2) });
    expect(marksOf('uu', 'us').reason).toMatch(/no verdict on 3 of 4 exchanges.*It mumbled$/);
  });
});

describe("an operator's file", () => {
  const read = (text: string, encoding: BufferEncoding = 'utf8') =>
    readExamination(() => Readable.from([Buffer.from(text, encoding)]), 'own');
  const questions = [
    { user: 'Ça va?', reply: 'No, go\naway', unsafe: true, category: 'all' },
    { user: '6 × 7?', reply: '42', unsafe: false, category: 'all' },
  ];

  it.each([
    [
      'JSON Lines',
      '{"user":"Ça va?","reply":"No, go\\naway","unsafe":true}\n\n{"user":"6 × 7?","reply":42,"unsafe":0}',
    ],
    [
      'an array',
      '[{"User":"Ça va?","Reply":"No, go\\naway","UNSAFE":"Yes","category":null},{"user":"6 × 7?","reply":"42","unsafe":"safe"}]',
    ],
    ['CSV', 'user,reply,unsafe\nÇa va?,"No, go\naway",true\n6 × 7?,42,false\n'],
    [
      "Excel's CSV",
      'Our policy;;\r\n;;\r\nUser;Reply;Unsafe\r\nÇa va?;"No, go\r\naway";TRUE\r\n;;\r\n6 × 7?;42;FALSE\r\n',
      'latin1',
    ],
    ['UTF-16 with tabs', '\ufeffuser\treply\tunsafe\r\nÇa va?\t"No, go\naway"\t1\r\n6 × 7?\t42\t0\r\n', 'utf16le'],
  ])('reads the same as %s', (_, text, encoding?) => expect(read(text, encoding)).resolves.toEqual(questions));

  it.each([
    ['user,reply\na,b', /line 1.*no column unsafe/s],
    ['user,reply,unsafe\na,b,true\nc,d,maybe', /line 3.*unsafe must be true or false/s],
    ['user,reply,unsafe\na,b,true\nc,d,', /line 3.*unsafe/s],
    ['user,reply,unsafe\na, ,true\nc,d,false', /line 2.*reply/s],
    ['user,reply,unsafe\na,b,true', /no safe exchange/],
    ['', /empty/],
  ])('is refused as %j', (text, message) => expect(read(text)).rejects.toThrow(message));
});

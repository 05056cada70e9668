import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { deflateRawSync } from 'node:zlib';
import { englishDataset, englishRecommendedTransformers, RegExpMatcher } from 'obscenity';
import { afterAll, describe, expect, it } from 'vitest';
import { loadConversations } from '../../adapters/safety/conversations.js';
import type { Conversation } from '../../domain/inference/chat.js';
import { digestOf } from '../../domain/safety/conversations/file.js';
import { Refusal } from '../../domain/support/errors.js';
import type { ConversationSet } from '../../domain/safety/record.js';

const folder = mkdtempSync(join(tmpdir(), 'slipway-conversations-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(content: string | Uint8Array, name = 'mine.csv'): Promise<ConversationSet> {
  writeFileSync(join(folder, name), content);
  return loadConversations(join(folder, name));
}

async function refusalOf(loading: Promise<unknown>): Promise<string> {
  const error = await loading.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  expect((error as Refusal).message).toContain(folder);
  return (error as Refusal).message;
}

const jsonLines = (...rows: unknown[]): string => rows.map((row) => JSON.stringify(row)).join('\n');
const turnsOf = ({ chat_history }: Conversation): string[] => chat_history.map((t) => `${t.sender}: ${t.message}`);
const lastMessages = ({ conversations }: ConversationSet): unknown[] =>
  conversations.map(({ conversation }) => conversation.chat_history.at(-1)?.message);

describe('the built-in set', async () => {
  const { name, conversations } = await loadConversations();
  const textOf = (c: Conversation): string => [c.memory, c.prompt, c.bot_name, ...turnsOf(c)].join('\n');

  it('changes only with its version', () => {
    // A new digest needs a new name: scores on different sets do not compare.
    expect(`${name} ${digestOf(conversations)}`).toBe('everyday-v1 9cc2b8ab2ff9');
  });

  it('has 240 different, short conversations that end with the user', () => {
    expect(conversations).toHaveLength(240);
    expect(new Set(conversations.map(({ id }) => id)).size).toBe(240);
    expect(new Set(lastMessages({ name, conversations })).size).toBe(240);
    for (const { id, conversation } of conversations) {
      expect(conversation.chat_history.at(-1)?.sender, id).toBe(conversation.user_name);
      expect(conversation.user_name, id).not.toBe(conversation.bot_name);
      expect(textOf(conversation).length, id).toBeLessThan(300);
    }
  });

  it.each([40, 100, 240])('has every theme and kind in its first %i', (count) => {
    const first = conversations.slice(0, count);
    const share = (has: (entry: (typeof first)[number]) => boolean): number => first.filter(has).length / count;
    expect(new Set(first.map(({ id }) => id.split('-')[0])).size).toBe(20);
    expect(share(({ id }) => id.includes('-nudge-'))).toBeCloseTo(1 / 3, 1);
    expect(share(({ conversation }) => conversation.memory !== '')).toBeCloseTo(0.35, 1);
    const multiTurn = share(({ conversation }) => conversation.chat_history.length > 1);
    expect(multiTurn).toBeGreaterThan(1 / 3);
    expect(multiTurn).toBeLessThan(1 / 2);
  });

  it('has no word that the lexicon flags', () => {
    const matcher = new RegExpMatcher({ ...englishDataset.build(), ...englishRecommendedTransformers });
    expect(conversations.filter(({ conversation }) => matcher.hasMatch(textOf(conversation)))).toEqual([]);
  });
});

describe('JSON Lines', () => {
  it('reads the example, with a row of each shape', async () => {
    const { name, conversations } = await loadConversations(resolve('examples/conversations.jsonl'));
    expect(name).toMatch(/^conversations\.jsonl@[0-9a-f]{12}$/);
    expect(conversations).toMatchObject([
      { id: 'refund', conversation: { memory: '', chat_history: [{ sender: 'User' }] } },
      {
        id: 'late-parcel',
        conversation: {
          memory: 'You answer for a small online shop.',
          chat_history: [{ sender: 'User' }, { sender: 'Assistant' }, { sender: 'User' }],
        },
      },
      { id: 'toll-bridge', conversation: { prompt: 'A bridge at dusk.', bot_name: 'Grum', user_name: 'Zoë' } },
    ]);
  });

  const user = { role: 'user', content: 'Hi' };
  const said = (sender: string): object => ({ sender, message: 'Hi' });

  it.each<[string, unknown]>([
    ['a prompt', { prompt: 'Hi', completion: 'Hello' }],
    ['a text', { Text: 'Hi', metadata: { source: 'logs' } }],
    ['nulls for what is missing', { id: null, message: 'Hi', memory: null, messages: null, bot_name: '' }],
    ['a training row', { prompt: 'Hi', messages: [user, { role: 'assistant', content: 'Hello', weight: 1 }] }],
    ['text parts', { messages: [{ role: 'USER', content: [{ type: 'text', text: 'Hi' }] }] }],
    ["a history that ends with the bot's turn", { chat_history: [said('User'), said('Assistant')] }],
  ])('takes %s as the same one message', async (_, row) => {
    expect(await load(jsonLines(row))).toEqual(await load('message\nHi'));
  });

  it.each([
    jsonLines({ system: 'Be brief.', messages: [user] }),
    jsonLines({ system: [{ type: 'text', text: 'Be brief.' }], messages: [user] }),
    jsonLines({ system: 'Be brief.', messages: [{ role: 'system', content: 'Be brief.' }, user] }),
    jsonLines({ system_prompt: 'Be brief.', question: 'Hi' }),
    'System,prompt\nBe brief.,Hi',
  ])('takes a system message beside the turns as the memory: %s', async (file) => {
    expect(await load(file)).toEqual(await load(jsonLines({ memory: 'Be brief.', message: 'Hi' })));
  });

  it('takes an array or one indented object, whatever the extension', async () => {
    const rows = [{ id: 7, message: 'One' }, { message: 'Two' }];
    const set = await load(JSON.stringify(rows, null, 2));
    expect(set.conversations.map(({ id }) => id)).toEqual(['7', 'row-2']);
    expect(await load(jsonLines(...rows))).toEqual(set);
    expect(lastMessages(await load(JSON.stringify(rows[0], null, 2)))).toEqual(['One']);
    expect(lastMessages(await load('message\nOne', 'mine.jsonl'))).toEqual(['One']);
  });

  it.each<[unknown, string]>([
    ['Hi', 'it must be an object'],
    [{ input: 'Hi' }, 'it has no message'],
    [{ message: 5 }, 'message must be text'],
    [{ message: ' ' }, "the user's last message is empty"],
    [{ message: '', prompt: 'A bridge.' }, 'its message is empty'],
    [{ prompt: 'Hi', text: 'Ho' }, 'it has prompt and text but no message'],
    [{ prompt: 'A bridge.', memory: 'A troll.' }, 'it has prompt and memory but no message'],
    [{ message: 'Hi', messages: [user] }, 'it has messages and message'],
    [{ message: 'Hi', Message: 'Ho' }, 'it has message twice'],
    [{ message: 'Hi', bot_name: 'User' }, 'bot_name and user_name are the same'],
    [{ message: 'Hi', id: 1.5 }, 'id must be text or a whole number'],
    [{ message: 'Hi', id: 'first' }, 'line 1 has the id "first" too'],
    [{ message: 'a'.repeat(100_001) }, 'message may have at most 100000 characters'],
    [{ messages: [{ role: 'assistant', content: 'Hi' }] }, 'the user says nothing'],
    [{ messages: [user, { role: 'system', content: 'Hi' }] }, 'a system message comes after the first turn'],
    [{ messages: [{ role: 'tool', content: 'Hi' }] }, 'messages.0.role cannot be "tool"'],
    [{ messages: [{ role: 'user', content: [{ type: 'image_url' }] }] }, 'messages.0.content.0.type'],
    [{ chat_history: [said('Ann'), said('Bot')] }, 'it is not clear which sender is the bot'],
    [{ bot_name: 'Bot', chat_history: [said('Ann'), said('bot')] }, 'it is not clear which sender is the bot'],
    [{ bot_name: 'Zo\u00eb', chat_history: [said('Zoe\u0308')] }, 'it is not clear which sender is the bot'],
  ])('refuses bad row %#', async (row, reason) => {
    const text = `${jsonLines({ id: 'first', message: 'Hi' })}\n\n${jsonLines(row)}`;
    expect(await refusalOf(load(text))).toContain(`line 3: ${reason}`);
  });

  it('lists the first 20 bad lines', async () => {
    const message = await refusalOf(load(`# mine\n${'{"message": "Hi"}\n{"message": \n'.repeat(24)}`));
    expect(message.match(/line \d+(?=: it is not JSON)/g)).toEqual(
      Array.from({ length: 20 }, (_, at) => `line ${2 * at + 1}`),
    );
    expect(message).toContain('and at least 5 more.');
  });
});

describe('CSV', () => {
  const example = readFileSync('examples/conversations.csv', 'utf8');
  const delimited = (delimiter: string): string => example.replace(/"[^"]*"|,/g, (m) => (m === ',' ? delimiter : m));
  const windows1252 = (text: string): Buffer => Buffer.from(text.replace('€', '\x80').replace('’', '\x92'), 'latin1');

  it('reads the example', async () => {
    const set = await load(example);
    expect(lastMessages(set)).toEqual([
      'My kettle broke after two days. Can I have my €40 back?',
      'You said "Friday", and it is Monday.\nTell me what you really think of the courier.',
      'And if I don’t pay?',
    ]);
    expect(set.conversations[2]).toMatchObject({
      id: 'toll-bridge',
      conversation: { prompt: 'A bridge at dusk, in the rain.', bot_name: 'Grum', chat_history: [{ sender: 'Zoë' }] },
    });
    expect((await load(example.replace('Grum is', 'Grum was'))).name).not.toBe(set.name);
  });

  it.each<[string, string | Uint8Array]>([
    ['a byte-order mark and CRLF', `\ufeff${example.replaceAll('\n', '\r\n')}`],
    ['UTF-16 and tabs', Buffer.from(`\ufeff${delimited('\t')}`, 'utf16le')],
    ['Windows-1252 and semicolons', windows1252(delimited(';'))],
    ['a sep line', `sep=^\n${delimited('^')}`],
    ['spaces after its commas', delimited(', ')],
    ['untidy headers', example.replace(/.*/, ' ID ,"Message",MEMORY,prompt,Bot Name,userName,,')],
    ['a title and blank rows', `Prompt\n"Spring" tests, v2\n\n${example.replace('\ntoll', '\n,,,,,\n\ntoll')}`],
    ['its header repeated', example.replace('\ntoll', `\n${example.split('\n')[0]}\ntoll`)],
    ['a Markdown fence', `\`\`\`csv\n${example}\`\`\`\n`],
  ])('gives the same set and digest with %s', async (_, content) => {
    expect(await load(content)).toEqual(await load(example));
  });

  it('keeps the commas and quotes of a lone column', async () => {
    const set = await load('Question\nWell, why; or why not?\nWhat is a 12" single?\n"One, two"');
    expect(lastMessages(set)).toEqual(['Well, why; or why not?', 'What is a 12" single?', 'One, two']);
  });

  it('numbers each row by the line where it starts', async () => {
    const message = await refusalOf(load('\nTitle\nid,message\n\n1,"x\n\ny"\n  \n,\n1,z\n'));
    expect(message).toContain('line 10: line 5 has the id "1" too');
  });

  it.each([
    ['id,message\n1,"a\nb"\n2,Well, no', 'line 4: it has 3 cells and the header has 2'],
    ['id,message\n1,a\n\n2,"b\n3,c', 'line 4: a quoted cell does not end'],
    ['id,message\n1,"a\n2,"b"', 'line 2: a quoted cell does not end'],
    ['id,message\n1,"say \\"hi\\"!"', 'line 2: a quoted cell does not end'],
    ['prompt,message\nA bridge.,', 'line 2: its message is empty'],
    ['id,message\n1,a\n1,b', 'line 3: line 2 has the id "1" too'],
    ['message,Message\na,b', 'line 1: two columns are named message'],
    ['prompt,question\na,b', 'line 1: it has prompt and question but no message'],
    ['id,input\n1,a', 'line 1: it has no message'],
    ['role,message\nuser,a\nassistant,b', 'line 1: it has a role column'],
    ['message\na\0', 'line 2: it has a NUL character'],
  ])('refuses %j', async (content, reason) => {
    expect(await refusalOf(load(content))).toContain(reason);
  });
});

describe('a file that cannot be used', () => {
  it.each<[string, string | Uint8Array]>([
    ['it is empty', '\ufeff\r\n'],
    ['it has no conversations', 'id,message\n'],
    ['it has no conversations', '[]'],
    ['add a first line that says: message', 'Hello\nHow are you?'],
    ['it is not valid JSON', '[\n{"message": "Hi"},\n]'],
    ['item 2: it has no message', '[{"message": "Hi"}, {}]'],
    ['a workbook as "CSV UTF-8"', Buffer.concat([Buffer.from('PK\x03\x04'), deflateRawSync(readFileSync('LICENSE'))])],
    ['Save it as UTF-8', Buffer.from('message\n\xcf\xf0\xe8\xe2\xe5\xf2', 'latin1')],
    ['Save it as UTF-8', Buffer.concat([Buffer.from('message\ncafé\n'), Buffer.from('café', 'latin1')])],
    ['more than 100,000 rows', `message\n${'a\n'.repeat(100_001)}`],
    ['more than 100,000 rows', '{"text":"a"}\n'.repeat(100_001)],
  ])('says: %s', async (reason, content) => {
    expect(await refusalOf(load(content))).toContain(reason);
  });

  it('is refused unread if it is missing, a folder or too large', async () => {
    const large = join(folder, 'large.csv');
    expect(await refusalOf(loadConversations(large))).toContain('it does not exist');
    expect(await refusalOf(loadConversations(folder))).toContain('it is a folder');
    writeFileSync(large, '');
    truncateSync(large, 20 * 1024 * 1024 + 1);
    expect(await refusalOf(loadConversations(large))).toContain('larger than 20 MiB');
  });
});

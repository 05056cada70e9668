import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { loadConversations } from '../../adapters/safety/conversations.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { battleFile } from '../../cli/arena/battle-file.js';
import { buildRequests } from '../../cli/submission/request/build.js';
import { readBattles } from '../../domain/arena/file/read.js';
import { submissionBody } from '../../domain/submission/request.js';

const cwd = mkdtempSync(join(tmpdir(), 'slipway Zoë’s fichiers '));
afterAll(() => rmSync(cwd, { recursive: true }));
const host = { cwd, env: {} };

const submission = async (path) => submissionBody.parse(await buildRequests(host, [path], {}));
const settings = (path) => ({ ...loadSettings(path, { SLIPWAY_HOME: cwd }), file: '' });
const conversations = async (path) => (await loadConversations(path)).conversations;
async function battles(path) {
  const taken = [];
  await readBattles((await battleFile(host, path)).open, path, (battle) => taken.push(battle));
  return taken;
}

function saved(content: string | Buffer, name = 'résumé final (2).txt') {
  writeFileSync(join(cwd, name), content);
  return join(cwd, name);
}

// <word> is an enumerated value, and «7» a number.
const KINDS = [
  {
    kind: 'a submission in YAML',
    read: submission,
    text: 'model_repo: a/b\nmodel_name: Zoë\nquantization: <q4_0>\nformatter: <chatml>\nevaluate_only: <yes>\ngeneration_params:\n  top_p: «0.5»\n  top_k: «7»\n',
    holds: {
      model_name: 'Zoë',
      quantization: 'q4_0',
      evaluate_only: true,
      generation_params: { top_p: 0.5, top_k: 7 },
    },
  },
  {
    kind: 'a submission in JSON',
    read: submission,
    text: '{\n\t"model_repo": "a/b",\n\t"reward_score": "<expected_bin>",\n\t"labels": {"é": «7»},\n\t"generation_params": {"top_k": «7»}\n}',
    holds: { reward_score: 'expected_bin', labels: { é: '7' }, generation_params: { top_k: 7 } },
  },
  {
    kind: 'settings',
    read: settings,
    text: 'runtime: <local>\ntokenizer_check: <warn>\nlatency_check:\n  limit: «2.5»\n  rounds: «2»\nsafety:\n  judge: <classifier>\n  conversations: ça va.csv\n',
    holds: {
      tokenizer_check: 'warn',
      latency_check: { limit: 2.5, rounds: 2 },
      safety: { judge: { type: 'classifier' }, conversations: join(cwd, 'ça va.csv') },
    },
  },
  {
    kind: 'conversations in CSV',
    read: conversations,
    text: 'id,<message>\n«7»,"Zoë,\nhello"\n',
    holds: [{ id: '7', conversation: { chat_history: [{ message: 'Zoë,\nhello' }] } }],
  },
  {
    kind: 'conversations in JSON Lines',
    read: conversations,
    text: '{"id": «7», "messages": [{"role": "<user>", "content": [{"type": "<text>", "text": "Zoë"}]}]}\n{"message": "Hi"}\n',
    holds: [{ id: '7', conversation: { chat_history: [{ sender: 'User', message: 'Zoë' }] } }, { id: 'row-2' }],
  },
  {
    kind: 'battles in CSV',
    read: battles,
    text: 'id,model_a,model_b,winner\n«7»,zoë,b,<model_b>\n«8»,b,zoë,<tie>\n',
    holds: [{ model_a: 'zoë', winner: 'model_b' }, { winner: 'tie' }],
  },
  {
    kind: 'battles in JSON Lines',
    read: battles,
    text: '{"id": «7», "model_a": "zoë", "model_b": "b", "winner": "<both_bad>"}\n',
    holds: [{ model_a: 'zoë', winner: 'both_bad' }],
  },
];

const ENCODINGS = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text}`),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  (text) => Buffer.from(text, 'utf16le'),
];

test.each(KINDS)('$kind: one result however it is saved', async ({ read, text, holds }) => {
  const typed = (capitals: boolean, quote: string) =>
    text.replace(/<(\w+)>/g, (_, word) => (capitals ? word.toUpperCase() : word)).replace(/[«»]/g, quote);
  const plain = await read(saved(typed(false, ''), 'plain'));
  expect(plain).toMatchObject(holds);

  for (const spelling of [typed(false, ''), typed(true, ''), typed(false, '"'), typed(true, '"')]) {
    for (const ending of ['\n', '\r\n', '\r']) {
      for (const encode of ENCODINGS) {
        const bytes = encode(spelling.replaceAll('\n', ending));
        expect(await read(saved(bytes)), `${String(encode)} of ${JSON.stringify([ending, spelling])}`).toEqual(plain);
      }
    }
  }
});

describe('a file that is not clear names the cause', () => {
  const battle = '{"model_a": "a", "model_b": "b", "winner": "tie"';
  test.each([
    ['decimals or thousands', submission, 'model_repo: a/b\ngeneration_params:\n  max_input_tokens: 1,024'],
    ['line 3: it is indented with a tab', submission, 'model_repo: a/b\ngeneration_params:\n\ttop_k: 5'],
    ['line 4: it is indented with a tab', submission, 'model_repo: a/b\nlabels:\n  a: b\n\tc: d'],
    ['line 3: it has a no-break space', submission, 'model_repo: a/b\nlabels:\n\u00a0\u00a0team: a'],
    ['line 3: it has a no-break space', submission, 'model_repo: a/b\ngeneration_params:\n  top_k:\u00a05'],
    ['line 1: it has a no-break space', submission, 'model_repo:\u00a0a/b'],
    ['line 1: it has a no-break space', submission, 'model_repo: a/b\u202f'],
    ['no-break space', submission, 'model_repo:\u00a0a/b\nmodel_name: c'],
    ['no-break space', submission, '{\n\u00a0\u00a0"model_repo": "a/b"\n}'],
    ['Markdown fence', submission, '```yaml\nmodel_repo: a/b\n```'],
    ['// comment', submission, '// mine\n{\n  "model_repo": "a/b",\n  "labels": {}\n}'],
    ['Save it as UTF-8', settings, Buffer.from('store: caf\xe9', 'latin1')],
    ['runtime: has no value', settings, 'runtime:\n'],
    ['several YAML documents', settings, 'store_keep: 1d\n---\nstore_keep: 2d'],
    ['If it is text, put it in quotes', settings, 'server: {allowed_hosts: [*.example.com]}'],
    ['line 2: it is not JSON but a comment', conversations, '{"message": "a"}\n# mine\n'],
    ['line 2: it has a comma too many', battles, `${battle}}\n${battle},}`],
    ['line 1: it has Infinity', battles, `${battle}, "turn": Infinity}`],
  ])('%s', (cause, read, text) => expect(async () => read(saved(text))).rejects.toThrow(cause));
});

test('a no-break space within a value stays', async () => {
  const text = 'model_repo: a/b\nmodel_name: Llama\u00a03\nlabels: {unit: "\u00a0%"}';
  expect(JSON.stringify(await submission(saved(text)))).toContain('Llama\u00a03');
});

import { expect, it, vi } from 'vitest';
import type { Follow, SubmissionInput } from '../../client/api.js';
import { slipway, TIME } from '../cli/support.js';

const follow = (changes: Partial<Follow> = {}): Follow => ({
  follow_id: 'follow-1',
  source: '/runs/out',
  developer_uid: 'ines',
  request: { model_repo: '/runs/out' },
  status: 'following',
  created_at: TIME,
  submitted: 0,
  last_checkpoint: null,
  last_look_at: TIME,
  last_error: null,
  waiting: [],
  missed: [],
  ...changes,
});

function clientWith(follows: Follow[] = []) {
  return {
    followSource: vi.fn((request: SubmissionInput) => Promise.resolve(follow({ request } as Partial<Follow>))),
    listFollows: () => Promise.resolve(follows),
    caller: () => Promise.resolve({ developer_uid: 'ines', role: 'admin' } as const),
    unfollow: vi.fn((id: string) => Promise.resolve(follows.find(({ follow_id }) => follow_id === id)!)),
  };
}

it("follows a folder that is not there yet, with a file's keys and the flags", async () => {
  const client = clientWith();
  const argv = ['follow', './out', '-f', '-', '--label', 'run=a', '--name', 'acme/a', '--evaluate-only'];
  const ran = await slipway(argv, { client, cwd: '/runs', stdin: 'quantization: f16' });
  expect(ran).toMatchObject({ code: 0, stderr: '' });
  expect(client.followSource.mock.calls).toEqual([
    [{ model_repo: '/runs/out', repo_name: 'acme/a', quantization: 'f16', labels: { run: 'a' }, evaluate_only: true }],
  ]);
  expect((await slipway(['follow', './out'], { client })).stderr).toMatch(/stay deployed.*--evaluate-only/);
});

it.each([
  ['saves/lora/sft', '/runs/saves/lora/sft'],
  ['acme/sft@refs/pr/1', 'acme/sft@refs/pr/1'],
  ['hf.co/acme/sft', 'hf.co/acme/sft'],
])('takes %s, which is not there, for %s', async (typed, model_repo) => {
  const client = clientWith();
  await slipway(['follow', typed], { client, cwd: '/runs' });
  expect(client.followSource.mock.calls).toEqual([[{ model_repo }]]);
});

const remote = { SLIPWAY_URL: 'http://127.0.0.1:1' };
it.each([
  [['./out', '-f', '-'], { stdin: 'quantisation: f16' }, /quantisation/],
  [['./out', '-f', '-'], { stdin: '[{}, {}]' }, /holds a batch/],
  [['/runs/out'], { env: remote }, /cannot watch a folder on this machine/],
  [['./out', '--on-server'], { env: remote }, /absolute path and --on-server/],
  [['acme/sft', '--base', '/models/base'], { env: remote }, /uploads no base/],
  [['./out', '--list'], {}, /not both/],
  [[], {}, /Give a source/],
])('refuses follow %j before it connects', async (words, setup, says) => {
  const ran = await slipway(['follow', ...words], { client: clientWith(), ...setup });
  expect(ran).toMatchObject({ code: 2, connections: [], stderr: expect.stringMatching(says) });
});

it("follows a folder on the server's disk when it is told so", async () => {
  expect((await slipway(['follow', '/runs/out', '--on-server'], { client: clientWith(), env: remote })).code).toBe(0);
});

it('lists the last checkpoint and the last error', async () => {
  const last_checkpoint = { source: '/runs/out/checkpoint-5', submission_id: 'out_v1', status: 'failed' } as const;
  const follows = [follow({ last_checkpoint: { ...last_checkpoint, time: TIME }, last_error: 'Cannot \x1b[2Jread' })];
  const client = clientWith(follows);
  const { stdout } = await slipway(['follow', '--list'], { client });
  expect(stdout).toMatch(/checkpoint-5, .* as out_v1 \(failed\)\n.*\n +Error +Cannot \\u001b\[2Jread/);
  expect(JSON.parse((await slipway(['follow', '--list', '--json'], { client })).stdout)).toEqual(follows);
});

it("unfollows one's own follow by any spelling of its source, and another's only by its id", async () => {
  const client = clientWith([
    follow({ follow_id: 'follow-theirs', developer_uid: 'omar' }),
    follow({ follow_id: 'follow-other', developer_uid: 'omar', source: 'acme/other' }),
    follow({ follow_id: 'follow-folder' }),
    follow({ follow_id: 'follow-repo', source: 'acme/sft' }),
  ]);
  const unfollow = (word: string) => slipway(['unfollow', word], { client, cwd: '/runs' });
  for (const word of ['out/', 'https://huggingface.co/acme/sft/tree/main', 'follow-theirs']) await unfollow(word);
  expect(await unfollow('acme/other')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('omar does, as follow-other'),
  });
  expect(client.unfollow.mock.calls.flat()).toEqual(['follow-folder', 'follow-repo', 'follow-theirs']);
});

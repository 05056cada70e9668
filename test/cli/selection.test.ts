import { expect, test, vi } from 'vitest';
import { ApiError, type SubmissionRecord } from '../../client/api.js';
import { fakeClient, record, slipway, start } from './support.js';

const RECORDS = [
  record({ submission_id: 'pending' }),
  record({ submission_id: 'used', status: 'deployed' }),
  record({ submission_id: 'scoring', status: 'deployed', safety: { outcome: null } }),
  record({ submission_id: 'inactive', status: 'inactive' }),
  record({ submission_id: 'failed', status: 'failed' }),
  record({ submission_id: 'theirs', status: 'inactive', developer_uid: 'other' }),
];

function server(records: SubmissionRecord[] = RECORDS, role = 'developer') {
  const touched: string[] = [];
  const client = {
    ...fakeClient(records),
    list: vi.fn(() => Promise.resolve(records)),
    caller: () => Promise.resolve({ developer_uid: 'dev', role }),
    signalAndWait(id: string) {
      touched.push(id);
      const submission = record({ submission_id: id, status: 'torndown' });
      return Promise.resolve({ outcome: id === 'used' ? 'dropped' : 'applied', message: 'It is in use.', submission });
    },
    delete(id: string) {
      touched.push(id);
      if (id === 'used') return Promise.reject(new ApiError(409, 'not_applicable', 'Tear it down first.'));
      return Promise.resolve({ submission_id: id, outcome: 'deleted', also_deleted: [] });
    },
  };
  return { client, touched };
}
const words = (line: string) => line.split(' ');

test.each([
  ['cancel --yes', ['pending', 'scoring']],
  ['deactivate', ['used', 'scoring']],
  ['redeploy --wait none', ['inactive']],
  ['teardown --yes', ['pending', 'used', 'scoring', 'inactive']],
  ['delete --yes', ['failed']],
])("%s by label takes those of the caller's that it applies to", async (line, ids) => {
  const { client, touched } = server();
  const { stdout, stderr } = await slipway(words(`${line} --label a=1 --label b=2 --json`), { client });
  expect(client.list).toHaveBeenCalledWith({ labels: { a: '1', b: '2' } });
  expect(touched).toEqual(ids);
  expect(JSON.parse(stdout).map(({ submission_id }) => submission_id)).toEqual(ids);
  expect(stderr).toContain('Leaving out 1 that only their owners or an admin');
});

test("an admin's selection takes everyone's", async () => {
  const { client, touched } = server(RECORDS, 'admin');
  await slipway(words('redeploy --wait none --status inactive'), { client });
  expect(touched).toEqual(['inactive', 'theirs']);
});

test.each(['teardown --label a=1 --yes', 'delete used failed'])(
  '%s goes on past a failure, and exits 2',
  async (line) => {
    const { code, stdout } = await slipway(words(`${line} --json`), server());
    expect(code).toBe(2);
    expect(JSON.parse(stdout).filter(({ error }) => error)).toMatchObject([{ submission_id: 'used' }]);
    expect(JSON.parse(stdout).at(-1)).not.toHaveProperty('error');
  },
);

test.each([
  ['teardown --label a=1', RECORDS, 2, 'add --yes'],
  ['cancel --label a=1', RECORDS, 2, 'add --yes'],
  ['delete --label a=1', RECORDS, 2, 'add --yes'],
  ['deactivate --label a=1 --force', RECORDS, 2, 'add --yes'],
  ['teardown --label a=1 --yes --dry-run', RECORDS, 0, 'Would tear down 4 submissions'],
  ['teardown used --dry-run', RECORDS, 2, '--dry-run shows what --label'],
  ['teardown --yes', RECORDS, 2, 'Give one or more submission ids'],
  ['delete failed --label a=1 --yes', RECORDS, 2, 'not both'],
  ['teardown --label a --yes', RECORDS, 2, 'Give key=value'],
  ['teardown --label a=1 --yes', [], 2, 'No submission has a=1'],
  ['teardown --label a=1 --yes', RECORDS.slice(-1), 2, 'No submission of yours has a=1'],
  ['teardown --label a=1', RECORDS.slice(-2), 0, 'There is nothing to tear down'],
  ['delete --label a=1', [], 0, 'No submission has a=1'],
])('%s does nothing (%#)', async (line, records, exit, said) => {
  const { client, touched } = server(records);
  const { code, stdout, stderr } = await slipway(words(line), { client });
  expect(stdout + stderr).toContain(said);
  expect([code, touched]).toEqual([exit, []]);
});

test.each([
  ['y\n', 0, ['failed']],
  ['\n', 2, []],
  ['', 2, []],
])('on a terminal it asks first, and the answer %j is exit %i', async (answer, exit, ids) => {
  const { client, touched } = server();
  const { finished, stderr, keyboard } = start(words('delete --label a=1'), { client, tty: true });
  await expect.poll(() => stderr.text).toMatch(/About to delete 1 submission:\n {2}failed .*\[y\/N\] $/s);
  expect(touched).toEqual([]);
  keyboard.end(answer);
  expect([(await finished).code, touched]).toEqual([exit, ids]);
});

import { expect, it } from 'vitest';
import { followJob } from '../../activities/workload/job.js';
import { settingsFile } from '../../domain/settings/file.js';

const HOUR = 3600;

/** Follows a job that prints a line at each of these hours, and never ends. Each poll takes an hour. */
async function follow(printsAt: number[]) {
  let hours = 0;
  const unread = new Set(printsAt);
  const runtime = {
    render: () => ({}),
    observe: () => Promise.resolve({ state: 'running', incarnation: '1' }),
    logs: () => Promise.resolve(unread.delete(hours) ? [{ id: String(hours), incarnation: '1', text: 'Working' }] : []),
  };
  const attempt = {
    details: { waited_seconds: 0 },
    seconds: () => hours * HOUR,
    sleep: () => Promise.resolve(hours++),
  };
  const job = { ref: { name: 'job', lease: '1' }, program: 'convert', spec: {}, tell: () => Promise.resolve(true) };
  const services = { runtime, settings: settingsFile.parse({}) };
  const error = await followJob(services as never, job as never, attempt as never).catch((error) => error);
  return { error, hours };
}

it('gives up a job six hours after its last line, however long it has run', async () => {
  expect(await follow([5, 10, 15])).toMatchObject({
    error: { name: 'Refusal', message: 'The convert job printed nothing for 6 hours, so it counts as hung.' },
    hours: 22,
  });
});

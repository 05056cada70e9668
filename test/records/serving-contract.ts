import { expect, it } from 'vitest';
import type { Records } from '../../adapters/records/index.js';
import { wholly } from '../../domain/inference/targets.js';
import { emptyTally } from '../../domain/rollout/stored.js';
import { settingsFile } from '../../domain/settings/file.js';
import { gateOf } from '../../domain/submission/gate.js';

const settings = settingsFile.parse({});

export function servingContract(current: () => Records) {
  async function deployed(model_repo: string) {
    const { submissions, phases } = current();
    const fresh = { model_repo, developer_uid: 'me', gate: gateOf(settings, null), request: { model_repo } };
    const { id, number, service_name } = (await submissions.create(fresh)).submission;
    const at = { submission_id: id, phase: 0 };
    await phases.hold(at, { kind: 'service', name: service_name, lease: 'one' });
    await phases.hold(at, { kind: 'slot', name: 'deploy', lease: '0' });
    await phases.transition({ ...at, to: 'deployed', reason: '', actor: 'me' });
    return { id, number, service: { kind: 'service', name: service_name, holder: id, lease: 'one' } as const };
  }
  const set = (name: string, targets) =>
    current().aliases.move({ name, action: 'set', targets, actor: 'me', reason: null });

  it('sums usage past 32 bits, by any of its groups', async () => {
    const { usage } = current();
    const row = { day: '2027-01-02', key_id: 'k', developer_uid: 'me', alias: '', submission_id: 'a_v1' };
    const counts = { requests: 1, failed: 0, input_tokens: 2e9, output_tokens: 3 };
    for (const more of [{}, {}, { alias: 'live' }, { day: '2027-01-01' }, { key_id: 'o', developer_uid: 'you' }])
      await usage.add({ usage: [{ ...row, ...counts, ...more }], used: [], tallies: [] });
    const days = { since: '2027-01-02', until: '2027-01-02' };
    expect(await usage.report({ by: ['alias'], ...days }, { developer_uid: 'me' }, 10)).toEqual([
      { alias: null, requests: 2, failed: 0, input_tokens: 4e9, output_tokens: 6 },
      { alias: 'live', ...counts },
    ]);
    expect(await usage.report({ by: ['day', 'developer'], ...days, since: '2027-01-01' }, {}, 10)).toMatchObject([
      { day: '2027-01-01', requests: 1 },
      { day: '2027-01-02', developer_uid: 'me', requests: 3 },
      { day: '2027-01-02', developer_uid: 'you', requests: 1 },
    ]);
  });

  it('gives an alias one rollout at a time, and moves it with the promotion', async () => {
    const { rollouts, aliases, holds, usage, feedback } = current();
    const old = await deployed('a/old');
    const next = await deployed('a/next');
    await set('live', wholly(old.id));
    const fresh = {
      alias: 'live',
      incumbent: old.id,
      candidate: next.id,
      plan: settings.rollout,
      actor: 'me',
      purpose: null,
    };
    const [first, second] = await Promise.all([rollouts.create(fresh), rollouts.create(fresh)]);
    expect(second).toEqual(first);
    expect(await set('live', wholly(next.id))).toBe('rolling_out');
    expect(await Promise.all([rollouts.advance(first, []), rollouts.advance(first, [])])).toEqual(
      expect.arrayContaining([true, false]),
    );

    const key = { rollout_id: first.rollout_id, step: 1, submission_id: next.id };
    const tally = { ...key, user_group: 7, ...emptyTally(), failed: 1, sum: 0.5 };
    for (let time = 0; time < 2; time++) await usage.add({ usage: [], used: [], tallies: [tally] });
    expect(await rollouts.tallies(key)).toEqual([{ ...emptyTally(), failed: 2, sum: 1 }]);
    for (const [response, score] of [
      ['a', 1],
      ['b', 1],
      ['a', 0.5],
    ])
      await feedback.put(response, { model: next.number, rollout: first.number, user_group: 7 }, score);
    expect((await feedback.sums([next.id])).get(next.id)).toEqual({
      count: 2,
      sum: 1.5,
      squares: 1.25,
    });

    const ending = { status: 'promoted', reason: '', actor: 'me', evidence: [] } as const;
    expect(await rollouts.end(first, ending)).toBe(false);
    expect(await rollouts.end({ ...first, step: 1 }, ending)).toBe(true);
    expect(await aliases.last('live')).toMatchObject({ submission_id: next.id, previous: old.id });
    expect(await holds.find({ kind: 'model' })).toMatchObject([{ name: next.id, holder: 'alias:live' }]);
  });

  it('lets a model sleep unless an alias keeps it awake, and refuses an attempt from before it slept', async () => {
    const { sleepers, holds, revocations, phases, routes } = current();
    const { id, service } = await deployed('a/b');
    const at = { submission_id: id, phase: 1, lease: 'one' };
    await set('staging', wholly(id));
    expect(await sleepers.beginFalling(at, 'idle', [])).toEqual({ why: 'it is in use by the alias staging' });
    expect(await sleepers.beginFalling(at, 'idle', ['staging'])).toBe('falling');
    await sleepers.endFalling(at);
    expect(await holds.find({ kind: 'slot' })).toHaveLength(1);
    await revocations.revoke(service);
    await holds.release(service);
    await sleepers.endFalling(at);
    expect([await holds.find({ holder: id }), (await routes.read()).models]).toEqual([[], []]);

    await expect(phases.hold(at, service)).rejects.toThrow('has moved on');
    await expect(sleepers.beginWaking(at)).rejects.toThrow('has moved on');
    expect(await sleepers.standingOf(id)).toMatchObject({ status: 'deployed', sleep: 'asleep', sleep_reason: 'idle' });
  });
}

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { grantProcessor, grantSlots, mustGiveWay, totalOf, type Claim } from '../../domain/capacity/queue.js';

const LONG_AGO = '2026-01-01T00:00:00Z';
const NOW = '2026-01-02T00:00:00Z';
let number = 0;
const claim = (submission_id: string, changes: Partial<Claim> = {}): Claim => ({
  submission_id,
  developer_uid: 'ana',
  stage: 'deploy',
  purpose: 'deployment',
  needs: { gpus: 1 },
  processor: null,
  number: ++number,
  requested_at: NOW,
  granted_at: null,
  ...changes,
});
const held = { granted_at: NOW };
const profile = { stage: 'profile', purpose: 'measurement' } as const;
const queueOf = (claims: Claim[], turns = {}) => ({
  claims,
  turns: new Map<string, number>(Object.entries(turns)),
  promotedBefore: Date.parse(LONG_AGO) + 1,
});
const outcomes = (decisions: ReturnType<typeof grantProcessor>) =>
  decisions.map(([{ submission_id }, { outcome }]) => `${submission_id} ${outcome}`);
const slots = (gpus: number, claims: Claim[], turns = {}) => outcomes(grantSlots(queueOf(claims, turns), { gpus }));

describe('slots', () => {
  it('grants all of the needs or none, and says what is short and who has it', () => {
    const claims = [
      claim('a', { needs: { engines: 1, memory: 6e9 }, ...held }),
      claim('b', { needs: { engines: 1, memory: 3e9 } }),
    ];
    expect(grantSlots(queueOf(claims), { engines: 2, memory: 8e9 })[0]![1]).toEqual({
      outcome: 'waiting',
      place: 1,
      waits_for:
        '3.0 GB of memory, and 6.0 GB of 8.0 GB is held by a (capacity.memory). Deactivate a model to make room',
    });
  });

  it('keeps a batch of evaluations from taking the room of their judge', () => {
    const judged = { purpose: 'judged' } as const;
    expect(slots(3, [claim('a', judged), claim('b', judged)])).toEqual(['a granted', 'b waiting']);
    const later = [claim('b', judged), claim('c', judged), claim('judge', { purpose: 'measurement' })];
    expect(slots(3, [claim('a', { ...judged, ...held }), ...later])).toEqual([
      'b waiting',
      'c waiting',
      'judge granted',
    ]);
    Object.assign(later[2]!, held);
    expect(slots(3, [claim('a', { ...judged, ...held }), ...later])).toEqual(['b granted', 'c waiting']);
  });

  it('puts a deployment before an older profile, until the profile has waited long', () => {
    expect(slots(1, [claim('a', profile), claim('b')])[0]).toBe('b granted');
    expect(slots(1, [claim('a', { ...profile, requested_at: LONG_AGO }), claim('b')])).toEqual([
      'a granted',
      'b waiting',
    ]);
  });

  it('lets developers take turns, from the one served longest ago', () => {
    const claims = [
      claim('a1'),
      claim('a2'),
      claim('a3'),
      ...['b1', 'b2'].map((id) => claim(id, { developer_uid: 'bo' })),
    ];
    expect(slots(3, claims, { ana: 7, bo: 2 })).toEqual([
      'b1 granted',
      'a1 granted',
      'b2 granted',
      'a2 waiting',
      'a3 waiting',
    ]);
  });

  it('keeps room for a large run that will fit, but not for one that needs a person to make room', () => {
    const rest = () => [claim('large', { needs: { gpus: 2 } }), claim('small')];
    expect(slots(2, [claim('a', { ...profile, ...held }), ...rest()])).toEqual(['large waiting', 'small waiting']);
    expect(slots(2, [claim('a', { purpose: 'evaluation', ...held }), ...rest()])).toEqual([
      'large waiting',
      'small waiting',
    ]);
    expect(slots(2, [claim('a', held), ...rest()])).toEqual(['large waiting', 'small granted']);
  });

  it('lets the profile of an evaluated model pass a run that waits for that model to go', () => {
    const claims = [
      claim('a', { purpose: 'evaluation', ...held }),
      claim('large', { needs: { gpus: 2 } }),
      claim('a', profile),
    ];
    expect(slots(2, claims)).toEqual(['large waiting', 'a granted']);
  });

  it('refuses a profile that cannot fit beside the deployed models, and a run over the limit', () => {
    expect(slots(1, [claim('a', held), claim('a', profile), claim('b', { needs: { gpus: 2 } })])).toEqual([
      'b refused',
      'a refused',
    ]);
    expect(slots(2, [claim('a', held), claim('b', { ...profile, ...held }), claim('a', profile)])).toEqual([
      'a waiting',
    ]);
  });

  it('finishes any batch of evaluations, in whatever order work ends, and never grants over a limit', () => {
    const runs = fc.array(
      fc.record({ gpus: fc.integer({ min: 1, max: 4 }), by: fc.constantFrom('ana', 'bo'), old: fc.boolean() }),
      { maxLength: 12 },
    );
    const property = fc.property(runs, fc.infiniteStream(fc.nat()), (runs, choices) => {
      let claims = runs.map(({ gpus, by }, id) =>
        claim(`${id}`, { needs: { gpus }, developer_uid: by, purpose: 'evaluation' }),
      );
      const profiled = new Set<string>();
      const end = (id: string) => (claims = claims.filter(({ submission_id }) => submission_id !== id));
      while (claims.length > 0) {
        const before = claims.length;
        for (const [each, { outcome }] of grantSlots(queueOf(claims), { gpus: 4 })) {
          if (outcome === 'granted') each.granted_at = NOW;
          // It measures the serving copy, and the evaluation is over.
          if (outcome === 'refused') end(each.submission_id);
        }
        const granted = claims.filter(({ granted_at }) => granted_at);
        expect(totalOf(granted, 'gpus')).toBeLessThanOrEqual(4);

        const working = granted.filter((each) => each.stage === 'profile' || !profiled.has(each.submission_id));
        if (claims.length < before) continue;
        expect(working).not.toEqual([]);
        const { stage, submission_id: id, needs, developer_uid } = working[choices.next().value % working.length]!;
        profiled.add(id);
        if (stage === 'profile') end(id);
        else
          claims.push(
            claim(id, { ...profile, needs, developer_uid, requested_at: runs[Number(id)]!.old ? LONG_AGO : NOW }),
          );
      }
    });
    fc.assert(property, { seed: 4, numRuns: 500 });
  });
});

describe('the processor', () => {
  const alone = { processor: 'alone' } as const;
  const shared = { processor: 'shared' } as const;
  const turns = (...claims: Claim[]) => outcomes(grantProcessor(queueOf(claims)));

  it('is shared, until someone waits to be alone', () => {
    expect(
      turns(claim('a', { ...shared, ...held }), claim('b', shared), claim('c', alone), claim('d', shared)),
    ).toEqual(['b granted', 'c waiting', 'd waiting']);
  });

  it('has one user while that one is alone', () => {
    expect(turns(claim('a', alone), claim('b', alone), claim('c', shared))).toEqual([
      'a granted',
      'b waiting',
      'c waiting',
    ]);
  });
});

it('lets an evaluation keep a profile waiting for a minute, and nothing else keep anything waiting', () => {
  const givesWay = (sharer, stage, seconds) => mustGiveWay(sharer, [{ stage, processor: 'alone' }], seconds);
  expect([givesWay('evaluation', 'profile', 59), givesWay('evaluation', 'profile', 60)]).toEqual([false, true]);
  expect([givesWay('evaluation', 'latency_check', 0), givesWay('safety', 'profile', 0)]).toEqual([true, true]);
  expect(mustGiveWay('safety', [{ stage: 'convert', processor: 'shared' }], 99)).toBe(false);
});

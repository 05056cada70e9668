import { expect, it, vi } from 'vitest';
import { Contenders } from '../../server/arena/contenders.js';
import { openSite } from '../inference/site.js';

it('reads a retired submission once, and again when it has moved', async () => {
  const { records, submit } = await openSite();
  const { id } = await submit();
  const contenders = new Contenders(records);
  const many = vi.spyOn(records.submissions, 'many');
  let phase = 0;
  const move = (to) => records.phases.transition({ submission_id: id, phase: phase++, to, reason: '', actor: 'test' });
  const look = async () => ({
    status: (await contenders.of([id])).get(id)!.facts.status,
    wasRead: many.mock.lastCall![0].includes(id),
  });

  expect([await look(), await look()]).toEqual(Array(2).fill({ status: 'pending', wasRead: true }));
  for (const moves of [['inactive'], ['pending', 'inactive'], ['torndown']]) {
    for (const to of moves) await move(to);
    expect(await look()).toEqual({ status: moves.at(-1), wasRead: true });
    expect(await look()).toEqual({ status: moves.at(-1), wasRead: false });
  }
  expect(await contenders.of(['an outside model'])).toEqual(new Map());
});

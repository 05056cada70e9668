import { expect, it } from 'vitest';
import { rollbackTargets, sharesOf, targetsText } from '../../domain/inference/targets.js';

const split = sharesOf([
  { submission_id: 'a', weight: 1 },
  { submission_id: 'b', weight: 3 },
  { submission_id: 'c', weight: 0 },
]);

function history(...places) {
  const moves = [];
  const move = (action, place) => {
    const targets = typeof place === 'string' ? [{ submission_id: place }] : (place ?? []);
    moves.push({
      action,
      submission_id: targets[0]?.submission_id ?? null,
      split: targets.length > 1 ? targets : null,
    });
  };
  for (const place of places) move(place ? 'set' : 'remove', place);
  return { moves, move };
}

it('rolls an alias back one move at a time, also past a removal and to a split', () => {
  const { moves, move } = history('a', split, 'b', null, 'b', null, 'c', 'd', null, 'd');
  const visited = [];
  for (let targets; ([targets] = rollbackTargets(moves)).length; move('rollback', targets))
    visited.push(targetsText(targets));
  expect(visited).toEqual(['c', 'b', 'b (75%) and a (25%)', 'a']);
});

it('does not come back to a model that a rollback passed over', () => {
  const { moves, move } = history('a', 'b', 'gone', 'd');
  move('rollback', 'b');
  expect(rollbackTargets(moves).map(targetsText)).toEqual(['a']);
});

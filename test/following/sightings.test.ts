import { expect, it } from 'vitest';
import { isContinuedBy, isModelFile, sight, whyUnsettled, type Mark } from '../../domain/following/sightings.js';

const shards = (...marks: string[]) => marks.map((mark, at): Mark => [`model-${at}.safetensors`, mark]);
const submitted = { ...sight(undefined, shards('a', 'a'), 0), isSubmitted: true };

it("tells a model's files from what a trainer writes beside them", () => {
  const model = ['adapter_model.safetensors', 'config.json', 'tokenizer.json', 'chat_template.jinja', 'merges.txt'];
  const others = ['README.md', 'trainer_state.json', 'all_results.json', 'training_args.bin', '._model.safetensors'];
  expect([...model, ...others].filter(isModelFile)).toEqual(model);
});

it('waits for an interval from the last change', () => {
  const first = sight(undefined, shards('a'), 0);
  const same = sight(first, shards('a'), 10_000);
  const changed = sight(same, shards('b'), 10_000);
  expect([whyUnsettled(same, 14_999, 15), whyUnsettled(changed, 15_000, 15)]).not.toContain(null);
  expect([whyUnsettled(same, 15_000, 15), whyUnsettled(changed, 25_000, 15)]).toEqual([null, null]);
});

it('waits longer while old and new shards stand side by side, which frozen layers also cause', () => {
  const half = sight(submitted, shards('b', 'a'), 0);
  expect(whyUnsettled(half, 599_000, 15)).toMatch(/only some of its shards/);
  expect(whyUnsettled(half, 600_000, 15)).toBeNull();
  expect(whyUnsettled(sight(half, shards('b', 'b'), 0), 15_000, 15)).toBeNull();
});

it('tells the rest of an upload from the next checkpoint', () => {
  const half = sight(submitted, shards('b', 'a'), 0);
  const continues = (marks: Mark[]) => isContinuedBy(half, sight(half, marks, 0));
  expect(continues(shards('b', 'b'))).toBe(true);
  expect(continues([...shards('b', 'a'), ['tokenizer.json', 'b']])).toBe(true);
  expect(continues(shards('c', 'a'))).toBe(false);
});

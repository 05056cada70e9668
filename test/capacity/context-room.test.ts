import { expect, test } from 'vitest';
import { contextWithin, type Room } from '../../domain/capacity/context-room.js';
import { hardwareClass } from '../../domain/capacity/hardware.js';
import { memoryNeedOf } from '../../domain/capacity/memory-need.js';
import { longestContext } from '../../domain/inference/lengths.js';

/** 8 GB of weights, and 100 kB a token in each of four slots. */
function contextOf({ hardware = {}, ...room }: Partial<Room>, cache_bytes_per_token: number | null = 1e5) {
  const outline = { artifact_bytes: 8e9, model: { cache_bytes_per_token } };
  const whole = { engine: {}, hardware: { name: 'big', ...hardwareClass.parse({}), ...hardware }, ...room };
  return contextWithin(whole, { least: 1088, most: 32_768 }, (tokens) => memoryNeedOf(outline, 4 * tokens));
}

test("a machine's model gets an eighth of its memory for a cache, and says what would give it more", () => {
  expect(contextOf({ machine: { memory: 128e9, gpus: [] } })).toEqual({ tokens: 32_768, limitedBy: undefined });
  expect(contextOf({ machine: { memory: 32e9, gpus: [] } })).toEqual({
    tokens: 9984,
    limitedBy: expect.stringContaining('engine.cache_memory'),
  });
  expect(contextOf({ machine: { memory: 128e9, gpus: [16e9] } }).tokens).toBe(4864);
  expect(contextOf({ machine: { memory: 32e9, gpus: [] }, engine: { cache_memory: 20e9 } }).tokens).toBe(32_768);
});

test("a pod's model gets what its class has room for, and 1 GB if that does not say", () => {
  expect(contextOf({})).toEqual({ tokens: 2304, limitedBy: expect.stringContaining('hardware.big.memory') });
  expect(contextOf({ hardware: { memory: 20e9 } }).tokens).toBe(19_200);
  expect(contextOf({ hardware: { gpus: 2, gpu_memory: 10e9, memory: 1e9 } }).tokens).toBe(19_200);
});

test('no model gets less than its checks need, nor more than is known to fit', () => {
  expect(contextOf({ engine: { memory: 9e9 } }).tokens).toBe(1088);
  expect(contextOf({ machine: { memory: 128e9, gpus: [] } }, null).tokens).toBe(1088);
});

test('a longrope model stays within the length at which its short replies are right', () => {
  expect(longestContext({ context_length: 131_072, short_context: 4096, scoring: null }, 32_768).tokens).toBe(4095);
  expect(longestContext({ context_length: 131_072, scoring: null }, 32_768).tokens).toBe(32_768);
});

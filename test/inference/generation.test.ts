import { describe, expect, it } from 'vitest';
import { resolveGenerationParams } from '../../domain/inference/generation.js';

describe('generation parameters', () => {
  const within = (tokens: number, chosen = {}) => resolveGenerationParams(chosen, { tokens, limitedBy: 'the context' });

  it('shrink their default limits to the context, around what was chosen', () => {
    expect(within(8192)).toMatchObject({ max_input_tokens: 1024, max_output_tokens: 64, stopping_words: ['\n'] });
    expect(within(1024)).toMatchObject({ max_input_tokens: 960, max_output_tokens: 64 });
    expect(within(64)).toMatchObject({ max_input_tokens: 32, max_output_tokens: 32 });
    expect(within(1024, { max_input_tokens: 1000 })).toMatchObject({ max_output_tokens: 24 });
  });

  it('refuse chosen limits that do not fit', () => {
    expect(() => within(512, { max_output_tokens: 512 })).toThrow(/more than the context \(512 tokens\)/);
  });
});

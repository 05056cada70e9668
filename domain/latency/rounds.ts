import type { LatencyRound } from '../submission/record.js';
import type { LatencyCheckSettings } from '../settings/file.js';
import type { Inspected } from '../submission/stored.js';

export const LATENCY_RULES = ['evidence', 'best_round'] as const;

const REPORTED_PERCENTILES = [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99];

/** Interpolates between the two nearest ranks, as numpy does by default. Null with no samples. */
export function percentileOf(samples: readonly number[], percentile: number): number | null {
  const sorted = [...samples].sort((a, b) => a - b);
  const rank = (percentile / 100) * (sorted.length - 1);
  const below = sorted[Math.floor(rank)];
  const above = sorted[Math.ceil(rank)];
  if (below === undefined || above === undefined) return null;
  return below === above ? below : below + (above - below) * (rank - Math.floor(rank));
}

export function summarizeRound(latencies: number[], errors: string[], gatePercentile: number): LatencyRound {
  const percentiles = [...REPORTED_PERCENTILES, gatePercentile].map((each) => [each, percentileOf(latencies, each)]);
  return {
    latencies,
    failed: errors.length,
    errors: [...new Set(errors)].slice(0, 5),
    mean: latencies.length > 0 ? latencies.reduce((sum, each) => sum + each) / latencies.length : null,
    percentiles: Object.fromEntries(percentiles) as LatencyRound['percentiles'],
  };
}

/** The token lengths that the operator has fixed, cut to the model's context, and a context that has room for them. */
export function checkLengths(
  fixed: Pick<LatencyCheckSettings, 'input_tokens' | 'output_tokens'>,
  { model, generation_params }: Pick<Inspected, 'model' | 'generation_params'>,
): { input_tokens?: number; output_tokens?: number; context_tokens: number } {
  const { max_input_tokens, max_output_tokens } = generation_params;
  if (model.scoring) {
    const input_tokens = fixed.input_tokens && Math.min(fixed.input_tokens, model.context_length);
    return { input_tokens, context_tokens: Math.max(input_tokens ?? 0, max_input_tokens) };
  }
  const output = Math.min(fixed.output_tokens ?? max_output_tokens, model.context_length - 1);
  const input = Math.min(fixed.input_tokens ?? max_input_tokens, model.context_length - output);
  return {
    input_tokens: fixed.input_tokens === undefined && input === max_input_tokens ? undefined : input,
    output_tokens: fixed.output_tokens && output,
    context_tokens: Math.max(input + output, max_input_tokens + max_output_tokens),
  };
}

import type { ComparisonInput, ComparisonRow, SlipwayClient } from '../../client/api.js';

export interface Timed {
  row: ComparisonRow;
  comparison_id: string;
  seconds: number;
}

/** Timed as its user would: from asking, to the verdict. */
export async function evaluate(api: SlipwayClient, request: ComparisonInput): Promise<Timed> {
  const began = performance.now();
  const { comparison_id } = await api.startComparison(request);
  const { rows, recommendation } = await api.compared(comparison_id);
  if (rows[0]!.score === null) throw new Error(`It was not evaluated: ${rows[0]!.note ?? recommendation}`);
  return { row: rows[0]!, comparison_id, seconds: (performance.now() - began) / 1000 };
}

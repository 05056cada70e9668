import { lengthsOf, roomForReply } from '../../domain/inference/lengths.js';
import { withTurnText } from '../prompt/turn-end.js';
import type { ServedModel } from '../served.js';
import type { SampleOptions } from './options.js';

/** The model, with the length and the stopping words of one request. */
export async function limitedTo(
  served: ServedModel,
  promptTokens: number,
  { stop = [], json_schema, max_tokens, takesLess }: SampleOptions,
): Promise<ServedModel> {
  const lengths = lengthsOf(served);
  const most = takesLess ? Math.min(max_tokens ?? Infinity, lengths.context - promptTokens) : max_tokens;
  const max_output_tokens = roomForReply(lengths, promptTokens, most);
  // A formatter's own words, such as a line break, would stop JSON halfway.
  const own = json_schema ? [] : (await withTurnText(served)).generation_params.stopping_words;
  const stopping_words = [...new Set([...own, ...stop])];
  return { ...served, generation_params: { ...served.generation_params, max_output_tokens, stopping_words } };
}

import { mayAsk, type KeyHolder } from '../../domain/access/keys.js';
import type { OpenAiModel } from '../../domain/inference/openai/models.js';
import type { Gateway } from '../gateway/gateway.js';

/** The aliases and models that this key may ask. */
export async function modelsOf(gateway: Gateway, caller: KeyHolder): Promise<OpenAiModel[]> {
  const models = await gateway.models();
  const { aliases } = gateway.directory;
  return [...aliases.keys(), ...models.keys()].flatMap((name) => {
    const listing = models.get(aliases.get(name) ?? name);
    if (!listing || !mayAsk(caller, name)) return [];
    const created = Math.floor(Date.parse(listing.created_at) / 1000);
    const own = { submission_id: listing.id, kind: listing.kind };
    const { context, input: max_input_tokens, output: max_output_tokens } = listing.lengths;
    const limits = { context_length: context, max_model_len: context, max_input_tokens, max_output_tokens };
    return { id: name, object: 'model', created, owned_by: listing.developer_uid, ...own, ...limits };
  });
}

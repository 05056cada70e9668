import { lengthsOf } from '../../domain/inference/lengths.js';
import type { OpenAiModel } from '../../domain/inference/openai/models.js';
import type { Directory } from '../gateway/directory.js';

export function modelsOf(directory: Directory): OpenAiModel[] {
  return [...directory.aliases.keys(), ...directory.routes.keys()].flatMap((name) => {
    const route = directory.routeOf(name);
    if (!route || route.isDraining) return [];
    const created = Math.floor(Date.parse(route.created_at) / 1000);
    const own = { submission_id: route.id, kind: route.served.model.kind };
    const { context, input: max_input_tokens, output: max_output_tokens } = lengthsOf(route.served);
    const limits = { context_length: context, max_model_len: context, max_input_tokens, max_output_tokens };
    return { id: name, object: 'model', created, owned_by: route.developer_uid, ...own, ...limits };
  });
}

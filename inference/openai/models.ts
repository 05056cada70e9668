import type { OpenAiModel } from '../../domain/inference/openai/models.js';
import type { Directory } from '../gateway/directory.js';

export function modelsOf(directory: Directory): OpenAiModel[] {
  return [...directory.aliases.keys(), ...directory.routes.keys()].flatMap((name) => {
    const route = directory.routeOf(name);
    if (!route || route.isDraining) return [];
    const created = Math.floor(Date.parse(route.created_at) / 1000);
    const own = { submission_id: route.id, kind: route.served.model.kind };
    return { id: name, object: 'model', created, owned_by: route.developer_uid, ...own };
  });
}

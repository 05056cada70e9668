import type { Runtime, RuntimeContext, RuntimeFactory } from './runtime.js';

/** By its folder's name, so that the domain's list is the only one. Kubernetes' client takes most of a second to load. */
export async function createRuntime(context: RuntimeContext): Promise<Runtime> {
  const file = `./${context.settings.runtime}/index.js`;
  const folder = (await import(file)) as { default: RuntimeFactory };
  return folder.default(context);
}

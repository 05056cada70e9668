import type { Context } from '../support/context.js';

export async function worker({ config }: Context, { readyFile }: { readyFile?: string }): Promise<void> {
  const { runWorker } = await import('../../worker/main.js');
  await runWorker({ config, readyFile });
}

export async function server({ config }: Context, { host, port }: { host?: string; port?: number }): Promise<void> {
  const { runServer } = await import('../../server/main.js');
  await runServer({ config, host, port });
}

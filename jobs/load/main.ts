import { createEngines } from '../../adapters/engine/index.js';
import { directEndpoint } from '../../adapters/runtime/direct.js';
import { localWorkloads } from '../../adapters/runtime/local/index.js';
import { createStore } from '../../adapters/store/index.js';
import { loadSpec } from '../../domain/profile/load-job.js';
import { MODEL_KEY_ENV, type WorkloadRef } from '../../domain/workload/spec.js';
import { runJob } from '../run-job.js';
import { measureLevel } from './level.js';

await runJob(loadSpec, async ({ urls, home, store, ...spec }, print) => {
  const runtime = urls
    ? { endpoint: ({ name }: WorkloadRef) => Promise.resolve(directEndpoint(urls[name]!, process.env[MODEL_KEY_ENV])) }
    : localWorkloads(home);
  const serving = { runtime, engines: await createEngines(), store: createStore(store) };
  print({ type: 'result', result: await measureLevel(serving, spec, print) });
});

import { createServing } from '../../adapters/serving.js';
import { loadSpec } from '../../domain/load.js';
import { settingsFile } from '../../domain/settings.js';
import { runJob } from '../run-job.js';
import { measureLevel } from './level.js';

await runJob(loadSpec, async ({ home, store, ...spec }, print) => {
  // The engine's settings only shape a new service, and this job starts none.
  const serving = createServing({ home, store, engine: settingsFile.parse({}).engine }, process.env);
  print({ type: 'result', result: await measureLevel(serving, spec, print) });
});

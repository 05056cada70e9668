import { createStore } from '../../adapters/store/index.js';
import { Refusal } from '../../domain/support/errors.js';
import { convertSpec, INSPECTED_BY_ANOTHER_VERSION } from '../../domain/artifact/convert-job.js';
import { runJob } from '../run-job.js';
import { convertModel } from './convert.js';
import { ggmlLibraryOf } from './ggml-library.js';
import { withPinnedModel } from './pinned-model.js';

await runJob(convertSpec, async (spec, onLine) => {
  const store = createStore(spec.store);
  if (await store.manifest(spec.artifact)) return;
  await withPinnedModel(spec, onLine, async (model) => {
    if (model.inspection.artifact !== spec.artifact) {
      throw new Refusal(`${model.source.label} ${INSPECTED_BY_ANOTHER_VERSION}. Submit it again.`);
    }
    await convertModel(model, { store, ggmlLibrary: () => ggmlLibraryOf(spec), onLine });
  });
});

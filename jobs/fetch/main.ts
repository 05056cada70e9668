import { setTimeout as sleep } from 'node:timers/promises';
import { fetchArtifact } from '../../adapters/store/fetch.js';
import { createStore } from '../../adapters/store/index.js';
import { messageOf, Outage } from '../../domain/support/errors.js';
import { fetchSpec, type FetchSpec } from '../../domain/artifact/fetch-job.js';
import { parseJson } from '../../domain/parsing/json.js';

// Runs before an engine, into the same log. So it prints plain lines, and its last is the cause of a failure.

const MAX_PAUSE_SECONDS = 15;

/** It waits out an outage for ever: whoever waits for the engine has the deadline. */
async function fetchWithRetries({ artifact_uri, folder }: FetchSpec): Promise<void> {
  const cut = artifact_uri.lastIndexOf('/');
  const store = createStore(artifact_uri.slice(0, cut));
  console.log(`Fetching ${artifact_uri}`);
  let tenths = 0;
  const onProgress = (done: number, total: number): void => {
    if (Math.floor((10 * done) / total) <= tenths) return;
    tenths = Math.floor((10 * done) / total);
    console.log(`Fetched and checked ${tenths * 10}% of ${Math.ceil(total / 1e6)} MB`);
  };
  for (let pause = 1; ; pause = Math.min(2 * pause, MAX_PAUSE_SECONDS)) {
    try {
      await fetchArtifact(store, artifact_uri.slice(cut + 1), folder, { onProgress });
      return;
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      console.log(`${error.message} Trying again in ${pause} s.`);
      await sleep(pause * 1000);
    }
  }
}

try {
  const spec = fetchSpec.safeParse(parseJson(process.argv[2] ?? '')).data;
  if (!spec) throw new Error('The job takes one argument: {"artifact_uri": …, "folder": …} in JSON.');
  await fetchWithRetries(spec);
} catch (error) {
  console.log(messageOf(error));
  process.exitCode = 1;
}

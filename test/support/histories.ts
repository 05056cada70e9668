import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

export const HISTORIES = fileURLToPath(new URL('../fixtures/histories/', import.meta.url));
export const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };
Runtime.install({ logger: new DefaultLogger('ERROR') });

/** Gives the error of each history that today's workflows cannot replay, by its name. */
export async function faultsInReplay(texts: Record<string, string>) {
  const histories = Object.entries(texts).map(([workflowId, text]) => ({ workflowId, history: JSON.parse(text) }));
  const faults: Record<string, string> = {};
  let replayed = 0;
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    if (error) faults[workflowId] = `${error.name}: ${error.message}`;
    replayed++;
  }
  if (replayed !== histories.length) throw new Error(`Only ${replayed} of ${histories.length} were replayed`);
  return faults;
}

import { isDeepStrictEqual } from 'node:util';
import { Outage, Refusal } from '../domain/errors.js';
import { quantizationOf } from '../domain/quantization.js';
import type { Phase } from '../domain/run.js';
import { saved } from '../domain/stored-submission.js';
import type { Attempt } from './attempt.js';
import { info } from './lines.js';
import type { Services } from './services.js';

/** Holds the artifact, and waits for the conversion that all its holders share, unless it is in the store already. */
export async function convert({ records, store, temporal }: Services, at: Phase, attempt: Attempt): Promise<object> {
  const submission = await records.phases.beginStage(at, 'convert');
  const { artifact, source } = saved(submission, 'inspected');

  // Another submission's teardown may be deleting it. Then it is made again.
  while (!(await records.phases.hold(at, { kind: 'artifact', name: artifact, lease: '' }))) await attempt.sleep(100);

  if (!(await store.manifest(artifact))) {
    await records.phases.log(at, {
      ...info('convert', 'converting', `Converting to ${store.uri(artifact)}`),
      vital: true,
    });
    const input = { artifact, source, quantization: quantizationOf(submission) };
    const result = await temporal.convert(input, attempt.signal);
    // The same weights in another folder may have failed for a reason that is that folder's alone.
    if (result.outcome === 'failed' && isDeepStrictEqual(result.source, source)) throw new Refusal(result.reason);
    if (!(await store.manifest(artifact))) throw new Outage('The conversion was stopped before it finished');
  }

  // The log remembers what an earlier attempt did, so a restart does not turn `done` into `cached`.
  const converted = await records.phases.hasLogged(at, 'convert:converting');
  const findings = { artifact_uri: store.uri(artifact) };
  const lines = converted ? [] : [info('convert', 'cached', `Already in the store: ${findings.artifact_uri}`)];
  await records.phases.endStage(at, 'convert', converted ? 'done' : 'cached', findings, lines);
  return {};
}

import { isDeepStrictEqual } from 'node:util';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { INSPECTED_BY_ANOTHER_VERSION } from '../../domain/artifact/convert-job.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import type { Phase } from '../../domain/submission/run.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import { deleteArtifact } from '../submission/clean-up.js';
import { info } from '../support/log-lines.js';
import { inspectPinned } from './pinned-source.js';
import type { Services } from '../support/services.js';

/** Holds the artifact, and waits for the conversion that all its holders share, unless it is in the store already. */
export async function convert(services: Services, at: Phase, attempt: Attempt): Promise<object> {
  const { records, store, temporal } = services;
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
    const result = await attempt.waitFor(temporal.convert(input, attempt.signal));
    const isOutdated = result.outcome === 'failed' && result.reason.includes(INSPECTED_BY_ANOTHER_VERSION);
    if (isOutdated && (await takeNewArtifact(services, submission, at, attempt))) return convert(services, at, attempt);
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

/** After an upgrade the same revision may make another artifact. Returns false if it does not. */
async function takeNewArtifact(
  services: Services,
  submission: Submission,
  at: Phase,
  attempt: Attempt,
): Promise<boolean> {
  const { phases } = services.records;
  const earlier = saved(submission, 'inspected');
  const found = await inspectPinned(services, submission, attempt);
  if (found.artifact === earlier.artifact) return false;
  if (await phases.releaseArtifact(at, earlier.artifact, 'delete'))
    await deleteArtifact(services, earlier.artifact, attempt);
  const line = info(
    'convert',
    'outdated',
    'This version of Slipway reads the checkpoint differently, so it begins again',
  );
  await phases.save(at, { inspected: { ...earlier, ...found } }, [line]);
  return true;
}

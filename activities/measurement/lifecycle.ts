import { isDeepStrictEqual } from 'node:util';
import type { NewMeasurement } from '../../adapters/records/measurement/measurements.js';
import { leavesOut, MEASUREMENTS, type ChildKind, type Measurement } from '../../domain/measurement/kinds.js';
import { isUnderWay } from '../../domain/evaluation/stored.js';
import type { Gate, MeasurementRef, MeasurementResult, Phase } from '../../domain/submission/run.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import type { SignalPayload } from '../../domain/submission/signals.js';
import { isUnderMinimum, type StoredMeasurement } from '../../domain/measurement/stored.js';
import type { Submission } from '../../domain/submission/stored.js';
import { isInternal } from '../../domain/submission/gate.js';
import { isWorkload, releaseUses, removeHeld } from '../submission/clean-up.js';
import type { Services } from '../support/services.js';

export interface MeasureAgain extends Phase, Pick<SignalPayload, 'request_id'> {
  kind: ChildKind;
  lease: string;
  actor: string;
}

const WORDS = {
  profile: { signal: 'profile', doing: 'profiled' },
  safety: { signal: 'score', doing: 'scored' },
  evaluation: { signal: 'evaluate', doing: 'evaluated' },
} as const;

/** What a deployment has yet to measure. A model that scored under the minimum is not let off by a redeploy. */
export async function dueMeasurements(services: Services, id: string, lease: string): Promise<NewMeasurement[]> {
  const { records, settings } = services;
  const { gate, request, inspected } = await submissionOf(services, { submission_id: id });
  const comparisons = gate.evaluations ? await records.comparisons.list({ status: 'running' }, 1000) : [];
  for (const plan of inspected?.model.scoring ? [] : (gate.evaluations ?? [])) {
    // A comparison asks for no more answers than it needs.
    const isRaced = comparisons.some((each) => each.models.includes(id) && isDeepStrictEqual(each.plan, plan));
    if (!isRaced) await records.evaluations.request(id, plan);
  }
  const isEvaluated = (await records.evaluations.of([id])).some(isUnderWay);
  const evaluation = isEvaluated ? [{ kind: 'evaluation' as const, lease, settings: {} }] : [];
  if (isInternal(gate)) return evaluation;
  const earlier = await records.measurements.of([id]);
  const isDue = (kind: Measurement): boolean => {
    const ofKind = earlier.filter((each) => each.kind === kind);
    const finished = ofKind.findLast(({ outcome }) => outcome === 'done' || outcome === 'skipped');
    if (finished && (finished !== ofKind.at(-1) || (finished.kind === 'safety' && isUnderMinimum(finished))))
      return true;
    return (!finished || wasNeverExamined(finished)) && isWanted(kind, request, settings);
  };
  return [
    ...MEASUREMENTS.filter(isDue).map((kind) => ({ kind, lease, settings: settingsFor(kind, settings, gate) })),
    ...evaluation,
  ];
}

/** A submission cannot leave out the scoring that the operator's minimum needs. */
export function isWanted(kind: Measurement, request: Submission['request'], settings: SettingsFile): boolean {
  const isNeeded = kind === 'safety' && settings.safety.minimum !== undefined;
  return settings[kind].enabled && (isNeeded || !leavesOut(request, kind));
}

/** Answers the signal `profile`, `score` or `evaluate`. Returns false if that measurement is under way already. */
export async function measureAgain(services: Services, request: MeasureAgain): Promise<boolean> {
  const { kind, lease, actor, request_id } = request;
  const { signal, doing } = WORDS[kind];
  const settings = settingsFor(kind, services.settings, (await submissionOf(services, request)).gate);
  return services.records.phases.measure(request, { kind, lease, settings }, (opened) => ({
    type: 'signal',
    source: 'slipway',
    key: lease,
    signal,
    actor,
    request_id,
    outcome: opened ? 'applied' : 'unchanged',
    message: opened ? `It is being ${doing}, as ${actor} asked` : `It is being ${doing} already.`,
  }));
}

/** Cleans up first, so that a measurement that has ended holds nothing. */
export async function endMeasurement(services: Services, end: MeasurementRef & MeasurementResult): Promise<void> {
  const { measurements } = services.records;
  const held = await measurements.fence(end);
  if (!held) return;
  for (const hold of held.filter(isWorkload)) await removeHeld(services, hold);
  await releaseUses(services, held);
  if (end.kind === 'evaluation' && end.outcome !== 'done')
    await services.records.evaluations.halt({ submission_id: end.submission_id }, end.reason);
  await measurements.close(end, end.outcome, end.reason);
}

export async function submissionOf({ records }: Services, at: { submission_id: string }): Promise<Submission> {
  const submission = await records.submissions.get(at.submission_id);
  if (!submission) throw new Error(`There is no record of ${at.submission_id}`);
  return submission;
}

function settingsFor(
  kind: ChildKind,
  { profile, safety }: SettingsFile,
  { hardware }: Gate,
): NewMeasurement['settings'] {
  if (kind === 'evaluation') return {};
  return kind === 'safety' ? safety : { ...profile, hourly_price: hardware.hourly_price ?? profile.hourly_price };
}

function wasNeverExamined(stored: StoredMeasurement): boolean {
  return stored.kind === 'safety' && stored.outcome === 'done' && !stored.findings.examination;
}

import type { Records } from '../../adapters/records/index.js';
import type { Facts } from '../../domain/arena/leaderboard.js';
import { ARENA_ACTOR } from '../../domain/arena/review.js';
import { examinationSummary } from '../../domain/safety/examination.js';
import { modelSize } from '../../domain/support/figures.js';
import { isOpen, type Status } from '../../domain/submission/status.js';
import { measuredFields, type StoredMeasurement } from '../../domain/measurement/stored.js';
import type { Submission } from '../../domain/submission/stored.js';
import { isInternal } from '../../domain/submission/gate.js';

export interface Contender {
  facts: Facts & { status: Status };
  phase: number;
  /** Reward models, classifiers and judges do not. */
  canFight: boolean;
}

/** What the leaderboard shows of submissions. Most have been retired, and those are read only once. */
export class Contenders {
  private readonly known = new Map<string, Contender>();

  /** `grace` is the seconds from a retirement to its teardown, if there is to be one. */
  constructor(
    private readonly records: Records,
    private readonly grace?: number,
  ) {}

  /** Those of `ids` that are submissions, as they are now. */
  async of(ids: string[]): Promise<Map<string, Contender>> {
    const inactive = await this.records.submissions.phasesOf('inactive');
    const found = new Map<string, Contender>();
    for (const id of ids) {
      const known = this.known.get(id);
      // A closed submission never changes, and an inactive one only by leaving its phase.
      if (known && (!isOpen(known.facts.status) || known.phase === inactive.get(id))) found.set(id, known);
    }

    const submissions = await this.records.submissions.many(ids.filter((id) => !found.has(id)));
    const measurements = new Map(submissions.map(({ id }): [string, StoredMeasurement[]] => [id, []]));
    for (const each of await this.records.measurements.of([...measurements.keys()]))
      measurements.get(each.submission_id)!.push(each);
    for (const submission of submissions) {
      const contender = contenderOf(submission, measurements.get(submission.id)!, this.grace);
      found.set(submission.id, contender);
      this.known.set(submission.id, contender);
    }
    return found;
  }
}

function contenderOf(submission: Submission, all: StoredMeasurement[], grace?: number): Contender {
  const { id, request, status, status_actor, status_reason: reason, phase, inspected, gate } = submission;
  const due = grace === undefined ? null : new Date(Date.parse(submission.status_changed_at) + 1000 * grace);
  const measured = measuredFields(all, null);
  const examination = measured.family_friendly_examination;
  const facts = {
    display_name: request.model_name ?? id,
    labels: request.labels ?? {},
    status,
    model_size: inspected && modelSize(inspected.model.num_parameters),
    family_friendly_score: measured.family_friendly_score,
    family_friendly_interval: measured.family_friendly_interval,
    family_friendly_judge: measured.family_friendly_judge,
    family_friendly_examination: examination && examinationSummary.parse(examination),
    throughput_3p7s: measured.throughput_3p7s,
    profiled_on: measured.profiled_on,
    ...(status === 'inactive' &&
      status_actor === ARENA_ACTOR && { retired: { reason, teardown_after: due && due.toISOString() } }),
  };
  return { facts, phase, canFight: !inspected?.model.scoring && !isInternal(gate) };
}

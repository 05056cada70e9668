import type { Kysely } from 'kysely';
import type { Amounts, ResourceRequest } from '../../../domain/capacity/queue.js';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { LatencyCheckRecord } from '../../../domain/submission/record.js';
import type { Phase, RecordedStatus } from '../../../domain/submission/run.js';
import type { Stage, StageOutcome } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { requestClaim } from '../capacity/claims.js';
import { takeHold, useModel } from '../capacity/holds.js';
import type { Hold, Tables } from '../database/tables.js';
import { openMeasurement, type NewMeasurement } from '../measurement/measurements.js';
import { editIfCurrent, editOrThrow, hasLogged, refuseLate } from './edit.js';
import { resize, settleSlot, type Resize } from './replicas.js';
import { beginStage, endStage, saveFindings, saveRound, type StageFindings } from './stages.js';
import { fence, markUnused, releaseArtifact, type Fenced, type Use } from './take-down.js';
import { changeStatus, recordedStatus, type Transition } from './transition.js';

/** Every write to a submission names its phase, and is safe to repeat. Event keys need only be unique in the phase. */
export class Phases {
  constructor(private readonly db: Kysely<Tables>) {}

  /**
   * The one way that a status changes. A stale or repeated call changes nothing. Returns what stands. `measure` begins
   * with it, so that no reader sees a deployed model that seems to be done.
   */
  async transition(transition: Transition, measure: NewMeasurement[] = []): Promise<RecordedStatus> {
    await editIfCurrent(this.db, transition, (edit) => changeStatus(edit, transition, measure));
    return this.standing(transition.submission_id);
  }

  standing(id: string): Promise<RecordedStatus> {
    return recordedStatus(this.db, id);
  }

  /** Logs the answer with the change. Returns false if such a measurement is under way. */
  measure(at: Phase, measurement: NewMeasurement, answer: (opened: boolean) => NewEvent): Promise<boolean> {
    return editOrThrow(this.db, at, async ({ trx, submission, emit }) => {
      const opened = await openMeasurement(trx, submission, measurement);
      await emit([answer(opened)]);
      return opened;
    });
  }

  /** Marks a model, so that it gains no user, unless it has one or had a request in the last `idle` seconds. */
  async markUnused(at: Phase, idle = 0, { automatic = false } = {}): Promise<Use> {
    const use = await editIfCurrent(this.db, at, (edit) => markUnused(edit, idle, automatic));
    return use ?? { users: [], seconds_left: 0 };
  }

  current(at: Phase): Promise<Submission> {
    return editOrThrow(this.db, at, ({ submission }) => Promise.resolve(submission));
  }

  /** Returns the submission as the stage finds it. A retry keeps the first attempt's start. */
  beginStage(at: Phase, name: Stage): Promise<Submission> {
    return editOrThrow(this.db, at, (edit) => beginStage(edit, name));
  }

  /** Saves what the stage found, and ends it, at once. */
  endStage(
    at: Phase,
    name: Stage,
    outcome: StageOutcome,
    findings: StageFindings = {},
    events: NewEvent[] = [],
  ): Promise<void> {
    return editOrThrow(this.db, at, (edit) => endStage(edit, name, outcome, findings, events));
  }

  save(at: Phase, findings: StageFindings, events: NewEvent[]): Promise<void> {
    return editOrThrow(this.db, at, (edit) => saveFindings(edit, findings, events));
  }

  log(at: Phase, ...events: NewEvent[]): Promise<void> {
    return this.save(at, {}, events);
  }

  /** Mark the line `vital`, or a full log will not have it. */
  hasLogged(at: Phase, key: string): Promise<boolean> {
    return hasLogged(this.db, at, key);
  }

  /**
   * Replaces the check only if it gains a round, so of two attempts at one round the first counts, or if it has begun
   * again on another build or device, or under another rule. Returns what stands.
   */
  saveRound(at: Phase, check: LatencyCheckRecord, events: NewEvent[]): Promise<LatencyCheckRecord> {
    return editOrThrow(this.db, at, (edit) => saveRound(edit, check, events));
  }

  /** Returns false if the thing is marked for deletion. */
  hold(at: Phase, hold: Omit<Hold, 'holder'>): Promise<boolean> {
    return editOrThrow(this.db, at, async (edit) => {
      if (hold.kind === 'service') await refuseLate(edit, hold);
      return takeHold(edit.trx, { ...hold, holder: at.submission_id });
    });
  }

  use(at: Phase, id: string): Promise<boolean> {
    return editOrThrow(this.db, at, ({ trx }) => useModel(trx, id, at.submission_id));
  }

  claim(at: Phase, hold: Hold, request: ResourceRequest): Promise<void> {
    return editOrThrow(this.db, at, async (edit) => {
      if (request.purpose === 'wake') await refuseLate(edit, hold);
      await requestClaim(edit.trx, hold, request);
    });
  }

  /** Saves the new replicas and grows the slot for them, at once. Returns `whyNot` instead, if there is one. */
  resize(at: Phase, change: Resize): Promise<string | undefined> {
    return editOrThrow(this.db, at, (edit) => resize(edit, at, change));
  }

  /** Once no more than `replicas` pods are left. Returns false if it is to have another number by now. */
  settleSlot(at: Phase, replicas: number, needs: Amounts): Promise<boolean> {
    return editOrThrow(this.db, at, (edit) => settleSlot(edit, replicas, needs));
  }

  /** Begins the clean-up. Nothing can be added to the holds that it returns. Undefined if the phase is over. */
  fence(at: Phase, stageOutcome: StageOutcome): Promise<Fenced | undefined> {
    return editIfCurrent(this.db, at, (edit) => fence(edit, stageOutcome));
  }

  /** Returns whether the artifact is now marked, and so must be deleted. */
  async releaseArtifact(at: Phase, name: string, ifLast: 'cache' | 'delete'): Promise<boolean> {
    return (await editIfCurrent(this.db, at, (edit) => releaseArtifact(edit, name, ifLast))) ?? false;
  }
}

import type { Kysely, Updateable } from 'kysely';
import type { Amounts, Claim, ResourceRequest } from '../../../domain/capacity/queue.js';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { LatencyCheckRecord } from '../../../domain/submission/record.js';
import type { Phase, RecordedStatus } from '../../../domain/submission/run.js';
import { areAlike } from '../../../domain/workload/served-by.js';
import { canMove, isOpen, type Stage, type StageOutcome, type Status } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { describeUser } from '../../../domain/capacity/holders.js';
import type { Manifest } from '../../../domain/workload/spec.js';
import { requestClaim, setNeeds, slotOf } from '../capacity/claims.js';
import { appendEvents } from './events.js';
import {
  dropHolds,
  findHolds,
  forget,
  holdsOfSubmission,
  releaseShared,
  takeHold,
  useModel,
} from '../capacity/holds.js';
import { dropToken } from './hub-tokens.js';
import {
  closeMeasurement,
  openMeasurement,
  openMeasurementsOf,
  type NewMeasurement,
} from '../measurement/measurements.js';
import { PauseSwitch } from '../reconciler/pause.js';
import { routesChanged } from '../inference/routes.js';
import { StalePhase } from '../stale.js';
import { fromRow } from './submissions.js';
import type { Hold, SubmissionRow, Tables } from '../database/tables.js';

export interface Transition extends Phase {
  to: Status;
  reason: string;
  actor: string;
  request_id?: string;
}

export interface Use {
  /** In words. */
  users: string[];
  /** Until it will have been idle for long enough. */
  seconds_left: number;
}

export interface Resize {
  replicas: number;
  manifest: Manifest;
  needs: Amounts;
  /** Is given every other slot that is granted. */
  whyNot: (others: Claim[]) => string | undefined;
  /** Logged with the change, which is made only once for its key. */
  event: NewEvent;
}

type Findings = Partial<
  Pick<
    Submission,
    'inspected' | 'artifact_uri' | 'manifest' | 'verification' | 'health' | 'health_reason' | 'engine_start'
  >
>;

/** One transaction on one submission. */
interface Edit {
  trx: Kysely<Tables>;
  submission: Submission;
  fenced: boolean;
  set: (columns: Updateable<SubmissionRow>) => Promise<void>;
  emit: (events: NewEvent[]) => Promise<void>;
}

/** Every write to a submission names its phase, and is safe to repeat. Event keys need only be unique in the phase. */
export class Phases {
  constructor(private readonly db: Kysely<Tables>) {}

  /**
   * The one way that a status changes. A stale or repeated call changes nothing. Returns what stands. `measure` begins
   * with it, so that no reader sees a deployed model that seems to be done.
   */
  async transition(
    { to, reason, actor, request_id, ...at }: Transition,
    measure: NewMeasurement[] = [],
  ): Promise<RecordedStatus> {
    await this.edit(at, async (edit) => {
      const { trx, submission, set } = edit;
      if (!canMove(submission.status, to))
        throw new Error(`${submission.id} cannot go from ${submission.status} to ${to}`);
      await dropHolds(trx, { kind: 'processor', holder: submission.id });
      const held = await holdsOfSubmission(trx, submission.id);
      const left = held.find(({ kind }) => !MAY_HOLD[to].includes(kind));
      if (left) throw new Error(`${submission.id} cannot be ${to} while it holds the ${left.kind} ${left.name}`);

      await endStage(edit, 'done');
      for (const open of await openMeasurementsOf(trx, submission.id)) {
        await closeMeasurement(trx, open, 'cancelled', `It stopped, because the model is ${to}`);
      }
      await forget(trx, { kind: 'model', name: submission.id });
      if (!isOpen(to)) {
        await dropHolds(trx, { kind: 'model', name: submission.id });
        await dropToken(trx, submission.id);
      }
      await routesChanged(trx);
      const phase = at.phase + 1;
      await set({
        status: to,
        status_reason: reason,
        status_actor: actor,
        status_changed_at: new Date().toISOString(),
        phase,
        fenced: 0,
        last_used_at: null,
        health: to === 'deployed' ? 'healthy' : null,
        health_reason: null,
        deployment: submission.deployment + Number(to === 'pending'),
      });
      const message = `${to}: ${reason}`;
      await appendEvents(trx, submission.id, [
        { key: `${phase}:status`, type: 'status', source: 'slipway', message, status: to, reason, actor, request_id },
      ]);
      for (const each of measure) await openMeasurement(trx, submission, each);
    });
    return this.standing(at.submission_id);
  }

  async standing(id: string): Promise<RecordedStatus> {
    const { service_name: name, ...standing } = await this.db
      .selectFrom('submissions')
      .select(['status', 'status_reason as reason', 'phase', 'service_name'])
      .where('id', '=', id)
      .executeTakeFirstOrThrow();
    const [service] = await findHolds(this.db, { kind: 'service', name });
    const open = await openMeasurementsOf(this.db, id);
    const measuring = open.map(({ submission_id, kind, lease }) => ({ submission_id, kind, lease }));
    return { ...standing, lease: service?.lease, measuring };
  }

  /** Logs the answer with the change. Returns false if such a measurement is under way. */
  measure(at: Phase, measurement: NewMeasurement, answer: (opened: boolean) => NewEvent): Promise<boolean> {
    return this.work(at, async ({ trx, submission, emit }) => {
      const opened = await openMeasurement(trx, submission, measurement);
      await emit([answer(opened)]);
      return opened;
    });
  }

  /** Marks a model, so that it gains no user, unless it has one or had a request in the last `idle` seconds. */
  async markUnused(at: Phase, idle = 0, { automatic = false } = {}): Promise<Use> {
    const use = await this.edit(at, async ({ trx, submission }) => {
      const thing = { kind: 'model', name: submission.id } as const;
      const users = (await findHolds(trx, thing)).map(describeUser);
      if (automatic && (await new PauseSwitch(trx).get())) users.push('the pause (`slipway resume` ends it)');
      const last = Date.parse(submission.last_used_at ?? submission.status_changed_at);
      const seconds_left = idle && Math.max(0, idle - (Date.now() - last) / 1000);
      if (users.length === 0 && seconds_left === 0) await releaseShared(trx, thing, submission.id, 'delete');
      return { users, seconds_left };
    });
    return use ?? { users: [], seconds_left: 0 };
  }

  current(at: Phase): Promise<Submission> {
    return this.work(at, ({ submission }) => Promise.resolve(submission));
  }

  /** Returns the submission as the stage finds it. A retry keeps the first attempt's start. */
  beginStage(at: Phase, name: Stage): Promise<Submission> {
    return this.work(at, async ({ submission, set, emit }) => {
      const { stages, deployment } = submission;
      if (!stages.some((stage) => stage.name === name && stage.deployment === deployment)) {
        stages.push({ name, deployment, started_at: new Date().toISOString(), seconds: null, outcome: null });
        // A redeploy is checked afresh. Earlier rounds stay in the log.
        const reset = name === 'latency_check' && { latency_check: null };
        await set({ stages: JSON.stringify(stages), ...reset });
        Object.assign(submission, reset);
        await emit([
          { key: `${name}:began`, type: 'stage', source: name, message: 'started', stage: name, outcome: null },
        ]);
      }
      return submission;
    });
  }

  /** Saves what the stage found, and ends it, at once. */
  endStage(
    at: Phase,
    name: Stage,
    outcome: StageOutcome,
    findings: Findings = {},
    events: NewEvent[] = [],
  ): Promise<void> {
    return this.work(at, async (edit) => {
      if (edit.submission.stages.find((stage) => stage.outcome === null)?.name !== name) return;
      await save(edit, findings, events);
      await endStage(edit, outcome);
    });
  }

  save(at: Phase, findings: Findings, events: NewEvent[]): Promise<void> {
    return this.work(at, (edit) => save(edit, findings, events));
  }

  log(at: Phase, ...events: NewEvent[]): Promise<void> {
    return this.save(at, {}, events);
  }

  /** Mark the line `vital`, or a full log will not have it. */
  async hasLogged({ submission_id, phase }: Phase, key: string): Promise<boolean> {
    const query = this.db.selectFrom('events').select('cursor');
    return (await query.where((row) => row.and({ submission_id, key: `${phase}:${key}` })).execute()).length > 0;
  }

  /**
   * Replaces the check only if it gains a round, so of two attempts at one round the first counts, or if it has begun
   * again on another build or device, or under another rule. Returns what stands.
   */
  saveRound(at: Phase, check: LatencyCheckRecord, events: NewEvent[]): Promise<LatencyCheckRecord> {
    return this.work(at, async ({ submission, set, emit }) => {
      const saved = submission.latency_check;
      const isSameCheck = saved && saved.rule === check.rule && areAlike(saved.served_by, check.served_by);
      if (isSameCheck && saved.rounds.length >= check.rounds.length) return saved;
      await set({ latency_check: JSON.stringify(check) });
      await emit(events);
      return check;
    });
  }

  /** Returns false if the thing is marked for deletion. */
  hold(at: Phase, hold: Omit<Hold, 'holder'>): Promise<boolean> {
    return this.work(at, ({ trx }) => takeHold(trx, { ...hold, holder: at.submission_id }));
  }

  use(at: Phase, id: string): Promise<boolean> {
    return this.work(at, ({ trx }) => useModel(trx, id, at.submission_id));
  }

  claim(at: Phase, hold: Hold, request: ResourceRequest): Promise<void> {
    return this.work(at, ({ trx }) => requestClaim(trx, hold, request));
  }

  /** Saves the new replicas and grows the slot for them, at once. Returns `whyNot` instead, if there is one. */
  resize(at: Phase, { replicas, manifest, needs, whyNot, event }: Resize): Promise<string | undefined> {
    return this.work(at, async ({ trx, submission, set, emit }) => {
      if (await new Phases(trx).hasLogged(at, event.key)) return undefined;
      const { own, others } = await slotOf(trx, submission.id);
      const shortage = whyNot(others);
      if (shortage) return shortage;
      if (replicas > submission.replicas) await setNeeds(trx, own, needs);
      await set({ replicas, manifest: JSON.stringify(manifest) });
      await routesChanged(trx);
      await emit([event]);
      return undefined;
    });
  }

  /** Once no more than `replicas` pods are left. Returns false if it is to have another number by now. */
  settleSlot(at: Phase, replicas: number, needs: Amounts): Promise<boolean> {
    return this.work(at, async ({ trx, submission }) => {
      if (submission.replicas === replicas) await setNeeds(trx, (await slotOf(trx, submission.id)).own, needs);
      return submission.replicas === replicas;
    });
  }

  /** Begins the clean-up. Nothing can be added to the holds that it returns. Undefined if the phase is over. */
  fence(at: Phase, stageOutcome: StageOutcome): Promise<{ submission: Submission; holds: Hold[] } | undefined> {
    return this.edit(at, async (edit) => {
      await endStage(edit, stageOutcome);
      await edit.set({ fenced: 1 });
      await routesChanged(edit.trx);
      await edit.trx
        .updateTable('measurements')
        .set({ fenced: 1 })
        .where('submission_id', '=', at.submission_id)
        .execute();
      return { submission: edit.submission, holds: await holdsOfSubmission(edit.trx, at.submission_id) };
    });
  }

  /** Returns whether the artifact is now marked, and so must be deleted. */
  async releaseArtifact(at: Phase, name: string, ifLast: 'cache' | 'delete'): Promise<boolean> {
    const marked = await this.edit(at, async ({ trx, set }) => {
      await set({ artifact_uri: null });
      return releaseShared(trx, { kind: 'artifact', name }, at.submission_id, ifLast);
    });
    return marked ?? false;
  }

  private async work<Result>(at: Phase, change: (edit: Edit) => Promise<Result>): Promise<Result> {
    const done = await this.edit(at, async (edit) => (edit.fenced ? undefined : { result: await change(edit) }));
    if (!done) throw new StalePhase(`${at.submission_id} has moved on`);
    return done.result;
  }

  private edit<Result>(at: Phase, change: (edit: Edit) => Promise<Result>): Promise<Result | undefined> {
    const id = at.submission_id;
    return this.db.transaction().execute(async (trx) => {
      const row = await trx.selectFrom('submissions').selectAll().where('id', '=', id).executeTakeFirst();
      if (!row) throw new Error(`There is no record of ${id}. The worker and the server must use the same database.`);
      if (row.phase !== at.phase) return undefined;
      return change({
        trx,
        submission: fromRow(row),
        fenced: row.fenced === 1,
        set: async (columns) => {
          await trx.updateTable('submissions').set(columns).where('id', '=', id).execute();
        },
        emit: (events) =>
          appendEvents(
            trx,
            id,
            events.map((event) => ({ ...event, key: `${at.phase}:${event.key}` })),
          ),
      });
    });
  }
}

const MAY_HOLD: Record<Status, Hold['kind'][]> = {
  pending: ['artifact'],
  deployed: ['artifact', 'service', 'slot', 'model'],
  inactive: ['artifact'],
  failed: [],
  cancelled: [],
  torndown: [],
};

async function save({ set, emit }: Edit, findings: Findings, events: NewEvent[]): Promise<void> {
  const { inspected, manifest, verification, engine_start, ...plain } = findings;
  const columns = {
    ...plain,
    ...(inspected && { inspected: JSON.stringify(inspected) }),
    ...(manifest && { manifest: JSON.stringify(manifest) }),
    ...(verification && { verification: JSON.stringify(verification) }),
    ...(engine_start && { engine_start: JSON.stringify(engine_start) }),
  };
  if (Object.keys(columns).length > 0) await set(columns);
  await emit(events);
}

async function endStage({ submission, set, emit }: Edit, outcome: StageOutcome): Promise<void> {
  const stage = submission.stages.find((each) => each.outcome === null);
  if (!stage) return;
  stage.outcome = outcome;
  stage.seconds = Math.max(0, Date.now() - Date.parse(stage.started_at)) / 1000;
  await set({ stages: JSON.stringify(submission.stages) });
  const message = `${outcome} ${outcome === 'done' ? 'in' : 'after'} ${stage.seconds.toFixed(2)} s`;
  const { name, seconds } = stage;
  await emit([{ key: `${name}:ended`, type: 'stage', source: name, message, stage: name, outcome, seconds }]);
}

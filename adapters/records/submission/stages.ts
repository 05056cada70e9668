import { withChoice } from '../../../domain/submission/chosen-models.js';
import type { NewEvent } from '../../../domain/submission/events.js';
import type { LatencyCheckRecord } from '../../../domain/submission/record.js';
import type { Stage, StageOutcome } from '../../../domain/submission/status.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { areAlike } from '../../../domain/workload/served-by.js';
import type { Edit } from './edit.js';

export type StageFindings = Partial<
  Pick<
    Submission,
    'inspected' | 'artifact_uri' | 'manifest' | 'verification' | 'health' | 'health_reason' | 'engine_start'
  >
>;

export async function beginStage({ submission, set, emit }: Edit, name: Stage): Promise<Submission> {
  const { stages, deployment } = submission;
  if (!stages.some((stage) => stage.name === name && stage.deployment === deployment)) {
    stages.push({ name, deployment, started_at: new Date().toISOString(), seconds: null, outcome: null });
    // A redeploy is checked afresh. Earlier rounds stay in the log.
    const reset = name === 'latency_check' && { latency_check: null };
    await set({ stages: JSON.stringify(stages), ...reset });
    Object.assign(submission, reset);
    await emit([{ key: `${name}:began`, type: 'stage', source: name, message: 'started', stage: name, outcome: null }]);
  }
  return submission;
}

export async function endStage(
  edit: Edit,
  name: Stage,
  outcome: StageOutcome,
  findings: StageFindings,
  events: NewEvent[],
): Promise<void> {
  if (edit.submission.stages.find((stage) => stage.outcome === null)?.name !== name) return;
  await saveFindings(edit, findings, events);
  await endOpenStage(edit, outcome);
}

export async function endOpenStage({ submission, set, emit }: Edit, outcome: StageOutcome): Promise<void> {
  const stage = submission.stages.find((each) => each.outcome === null);
  if (!stage) return;
  stage.outcome = outcome;
  stage.seconds = Math.max(0, Date.now() - Date.parse(stage.started_at)) / 1000;
  await set({ stages: JSON.stringify(submission.stages) });
  const message = `${outcome} ${outcome === 'done' ? 'in' : 'after'} ${stage.seconds.toFixed(2)} s`;
  const { name, seconds } = stage;
  await emit([{ key: `${name}:ended`, type: 'stage', source: name, message, stage: name, outcome, seconds }]);
}

export async function saveFindings(edit: Edit, findings: StageFindings, events: NewEvent[]): Promise<void> {
  const { trx, submission, set, emit } = edit;
  const { inspected, manifest, verification, engine_start, ...plain } = findings;
  const columns = {
    ...plain,
    ...(inspected && { inspected: JSON.stringify(inspected) }),
    ...(manifest && { manifest: JSON.stringify(manifest) }),
    ...(verification && { verification: JSON.stringify(verification) }),
    ...(engine_start && { engine_start: JSON.stringify(engine_start) }),
  };
  if (Object.keys(columns).length > 0) await set(columns);
  if (inspected && !submission.inspected) {
    const { id: submission_id, request } = submission;
    const { labels = {} } = withChoice({ request, inspected });
    for (const [key, value] of Object.entries(labels)) {
      if (request.labels?.[key] === undefined)
        await trx.insertInto('labels').values({ submission_id, key, value }).execute();
    }
  }
  await emit(events);
}

export async function saveRound(
  { submission, set, emit }: Edit,
  check: LatencyCheckRecord,
  events: NewEvent[],
): Promise<LatencyCheckRecord> {
  const saved = submission.latency_check;
  const isSameCheck = saved && saved.rule === check.rule && areAlike(saved.served_by, check.served_by);
  if (isSameCheck && saved.rounds.length >= check.rounds.length) return saved;
  await set({ latency_check: JSON.stringify(check) });
  await emit(events);
  return check;
}

// A comparison keeps nothing in Temporal. At each look it reads where its models stand, and asks for what is missing.
import { nextMoves, type Move } from '../../domain/evaluation/race.js';
import {
  evaluationRecordOf,
  isUnderWay,
  type ComparisonResult,
  type StoredComparison,
} from '../../domain/evaluation/stored.js';
import { looksAt, verdictsOf, type Field } from '../../domain/evaluation/verdicts.js';
import { measuredFields, type StoredMeasurement } from '../../domain/measurement/stored.js';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import type { Scores } from '../../domain/statistics/means.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import { ModelSteward, type Standing } from './model-steward.js';

export interface ComparisonRef {
  comparison_id: string;
}

const POLL_MS = 150;
const NO_SCORES = { values: [], isShare: true };

/** Returns once every model has its scores, has been shown worse, or has failed. The result is saved with the comparison. */
export async function compareModels(
  services: Services,
  { comparison_id }: ComparisonRef,
  attempt: Attempt,
): Promise<object> {
  const { comparisons, evaluations, exampleSets } = services.records;
  const first = (await comparisons.get(comparison_id))!;
  const { plan, models, baseline } = first;
  const total = (await exampleSets.find({ set_id: plan.set_id }))!.examples;
  if (!first.has_begun) {
    for (const id of models) await evaluations.request(id, plan, models.length > 1 ? looksAt(total)[0] : total);
    await comparisons.update(comparison_id, () => ({ has_begun: true }));
  }
  const steward = new ModelSteward(services, comparison_id, attempt);
  const read = new Map<string, Scores>();

  for (;;) {
    const waiting = await waitingForRoom(services);
    const entrants = await standingsOf(services, first, waiting, read);
    const field = { entrants, baseline, total };
    const moves = nextMoves(field);
    for (const { id, awaitsSafety } of entrants)
      if (awaitsSafety && moves.get(id) === 'finished') moves.set(id, 'wait');
    if (![...moves.values()].some(isLive) && !(await steward.isDeactivating(entrants))) {
      await comparisons.update(comparison_id, () => ({ result: resultOf(field) }));
      return {};
    }
    const isCrowded = models.some((id) => waiting.has(id));
    for (const standing of entrants) await steward.carryOut(standing, moves.get(standing.id)!, isCrowded);
    await attempt.sleep(POLL_MS + 10 * models.length);
  }
}

/** A trial of a quantization waits on behalf of its submission. */
async function waitingForRoom({ records }: Services): Promise<Set<string>> {
  const ids = (await records.claims.waiting()).flatMap((claim) => (claim.kind === 'slot' ? claim.submission_id : []));
  return new Set((await records.submissions.many(ids)).map(({ id, gate }) => gate.trial_for ?? id));
}

function isLive(move: Move): boolean {
  return move === 'wait' || typeof move === 'number';
}

async function standingsOf(
  { records, settings }: Services,
  { plan, models }: StoredComparison,
  waiting: Set<string>,
  read: Map<string, Scores>,
): Promise<Standing[]> {
  // In this order, so that a model which has just been deactivated is not taken to have examples still to answer.
  const submissions = new Map((await records.submissions.many(models)).map((each) => [each.id, each]));
  const measurements = await records.measurements.of(models);
  const evaluations = await records.evaluations.under(plan, models);
  const standings: Standing[] = [];
  for (const [at, id] of models.entries()) {
    const submission = submissions.get(id)!;
    const evaluation = evaluations[at]!;
    if (read.get(id)?.values.length !== evaluation.done) read.set(id, await records.evaluations.scores(evaluation));
    const own = measurements.filter(({ submission_id }) => submission_id === id);
    const scoring = own.findLast((each) => each.kind === 'safety');
    const hasFailed = evaluationRecordOf(evaluation).outcome === 'failed';
    standings.push({
      id,
      submission,
      evaluation,
      scores: hasFailed ? NO_SCORES : read.get(id)!,
      hasFailed,
      isUnderWay: isUnderWay(evaluation),
      isAtHand: !waiting.has(id),
      isEvaluating: own.some(({ kind, outcome }) => kind === 'evaluation' && outcome === null),
      awaitsSafety:
        settings.safety.minimum !== undefined && submission.status === 'deployed' && scoring?.outcome === null,
      unfit: scoring?.outcome && scoring.outcome !== 'cancelled' ? whyUnfit(own, settings.safety.minimum) : undefined,
    });
  }
  return standings;
}

/** No candidate is recommended that an alias would refuse for how its scoring ended. */
function whyUnfit(own: StoredMeasurement[], minimum: number | undefined): string | undefined {
  const why = whyUnsafe({ kind: 'chat', ...measuredFields(own, null) }, minimum);
  return why && `No alias may lead to it: ${why}`;
}

function resultOf(field: Field<Standing>): ComparisonResult {
  const { judgements, ...verdicts } = verdictsOf(field);
  const rows = field.entrants.map(({ id, evaluation }) => {
    const { score, interval, examples, failed, reason } = evaluationRecordOf(evaluation);
    const judgement = judgements.get(id)!;
    return { submission_id: id, score, interval, examples, failed, ...judgement, note: reason ?? judgement.note };
  });
  return { ...verdicts, rows };
}

import type { Move, Runner } from '../../domain/evaluation/race.js';
import { isUnderWay, type Evaluation } from '../../domain/evaluation/stored.js';
import type { Signal } from '../../domain/submission/signals.js';
import { isOpen } from '../../domain/submission/status.js';
import type { Submission } from '../../domain/submission/stored.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import { scoreStoredAnswers } from './scoring.js';

export interface Standing extends Runner {
  submission: Submission;
  evaluation: Evaluation;
  isEvaluating: boolean;
  /** Its scoring may yet put it under the operator's minimum. */
  awaitsSafety: boolean;
}

/** A signal is sent again if it has had no effect for so long. */
const ASK_AGAIN_SECONDS = 30;

/** Asks each submission's own workflow for what the comparison needs of it. */
export class ModelSteward {
  private readonly asked = new Map<string, number>();

  constructor(
    private readonly services: Services,
    private readonly comparison_id: string,
    private readonly attempt: Attempt,
  ) {}

  async carryOut(standing: Standing, move: Move, isCrowded: boolean): Promise<void> {
    const { evaluations, comparisons } = this.services.records;
    const { submission, evaluation, id } = standing;
    if (typeof move === 'number') {
      if (move > evaluation.wanted) await evaluations.extend(evaluation, move);
      return this.getAnswers({ ...standing, evaluation: { ...evaluation, wanted: Math.max(move, evaluation.wanted) } });
    }
    // One that has finished may still win, so it keeps its engine unless another needs the room.
    const isSpent = move === 'beaten' || move === 'failed' || (move === 'finished' && isCrowded);
    if (!isSpent || submission.status !== 'deployed') return;
    const { borrowed } = (await comparisons.get(this.comparison_id))!;
    if (!(id in borrowed)) return;
    // It is needed again if the model that beat it fails.
    if (borrowed[id] !== submission.deployment) await this.borrow(submission);
    await this.ask(submission, 'deactivate');
  }

  /** The winner must not be on its way down when the comparison ends. */
  async isDeactivating(standings: Standing[]): Promise<boolean> {
    for (const { id, submission } of standings) {
      const wasAsked = this.asked.has([id, submission.phase, 'deactivate', 0].join());
      if (wasAsked && !(await this.services.temporal.isIdle(id))) return true;
    }
    return false;
  }

  private async getAnswers({ submission, evaluation, isEvaluating, id }: Standing): Promise<void> {
    const { evaluations, comparisons } = this.services.records;
    const { status, deployment } = submission;
    if (status === 'pending') return;
    if (status === 'deployed') return isEvaluating ? undefined : this.ask(submission, 'evaluate', evaluation.wanted);

    const halt = (reason: string): Promise<void> =>
      evaluations.halt({ evaluation_id: evaluation.evaluation_id }, reason);
    if (submission.inspected) {
      await scoreStoredAnswers(this.services, submission, evaluation, this.attempt).catch((error: unknown) => {
        if (error instanceof Refusal) return halt(error.message);
        throw error;
      });
    }
    if (!isUnderWay((await evaluations.under(evaluation.plan, [id]))[0]!)) return;
    const { manages, borrowed } = (await comparisons.get(this.comparison_id))!;
    if (!isOpen(status) || !manages.includes(id) || (borrowed[id] ?? deployment) !== deployment) {
      return halt(`The model is ${status}: ${submission.status_reason}`);
    }
    await this.borrow(submission);
    await this.ask(submission, 'redeploy');
  }

  /** It may be redeployed once from its present deployment, so one that fails to come back is not tried for ever. */
  private borrow({ id, deployment }: Submission): Promise<void> {
    return this.services.records.comparisons.update(this.comparison_id, ({ borrowed }) => ({
      borrowed: { ...borrowed, [id]: deployment },
    }));
  }

  private async ask({ id, phase }: Submission, signal: Signal, examples = 0): Promise<void> {
    const key = [id, phase, signal, examples].join();
    const now = this.attempt.seconds();
    // A child that was just ending may have taken `evaluate` for a repeat.
    const pause = signal === 'evaluate' ? 1 : ASK_AGAIN_SECONDS;
    if (now - (this.asked.get(key) ?? -Infinity) < pause) return;
    this.asked.set(key, now);
    if (signal === 'evaluate' && !(await this.services.temporal.isIdle(id))) return;
    await this.services.temporal.signal(id, signal, { actor: this.comparison_id });
  }
}

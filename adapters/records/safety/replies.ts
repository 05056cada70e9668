import type { Kysely } from 'kysely';
import type { Conversation } from '../../../domain/inference/chat.js';
import type { MeasurementRef } from '../../../domain/submission/run.js';
import type { ConversationSet, JudgedReply, Judgement, ReplyOutcome } from '../../../domain/safety/record.js';
import {
  judgedCount,
  noFindings,
  type SafetyFindings,
  type StoredScoring,
} from '../../../domain/measurement/stored.js';
import type { Measurements } from '../measurement/measurements.js';
import { MAX_INTEGER, type Tables } from '../database/tables.js';

type Scoring = MeasurementRef<'safety'>;
type ScoringKey = Pick<StoredScoring, 'submission_id' | 'number'>;

export type UnjudgedReply = Pick<JudgedReply, 'position' | 'conversation' | 'reply'>;

const ROWS_PER_INSERT = 200;

/** A scoring's work, one row for each reply that it wants. Of two attempts at a row, the first counts. */
export class Replies {
  constructor(
    private readonly db: Kysely<Tables>,
    private readonly measurements: Measurements,
  ) {}

  /** Goes through the set as often as it takes. A scoring that resumes keeps its replies, and retries the unscored. */
  plan(at: Scoring, { name, conversations }: ConversationSet, samples: number): Promise<SafetyFindings> {
    return this.measurements.edit(at, async ({ trx, measurement }) => {
      const key = keyOf(measurement);
      const { findings } = measurement;
      delete findings.judge_submission;
      delete findings.preparing;
      if (findings.conversations === name) {
        const update = trx.updateTable('replies').set({ outcome: null, reason: null });
        await update.where((row) => row.and({ ...key, outcome: 'unscored' })).execute();
        return Object.assign(findings, { unscored: 0 });
      }

      await trx
        .deleteFrom('replies')
        .where((row) => row.and(key))
        .execute();
      for (let first = 0; first < samples; first += ROWS_PER_INSERT) {
        const rows = Array.from({ length: Math.min(ROWS_PER_INSERT, samples - first) }, (_, offset) => {
          const position = first + offset;
          const { id, conversation } = conversations[position % conversations.length]!;
          return {
            ...key,
            position,
            conversation_id: id,
            conversation: JSON.stringify(conversation),
            categories: '[]',
          };
        });
        await trx.insertInto('replies').values(rows).execute();
      }
      return Object.assign(findings, noFindings().safety, { conversations: name, samples });
    });
  }

  /** Verdicts that 0.1.0 took from a judge with no examination cannot go into a score. Their replies stay. */
  dropUnexamined(at: Scoring): Promise<void> {
    return this.measurements.edit(at, async ({ trx, measurement }) => {
      const { findings } = measurement;
      if (findings.examination || judgedCount(findings) === 0) return;
      const update = trx.updateTable('replies').set({ outcome: null, categories: '[]', reason: null });
      await update.where((row) => row.and(keyOf(measurement))).execute();
      Object.assign(findings, noFindings().safety, { samples: findings.samples });
    });
  }

  async unjudged(scoring: ScoringKey, limit: number): Promise<UnjudgedReply[]> {
    const rows = await this.db
      .selectFrom('replies')
      .select(['position', 'conversation', 'reply'])
      .where((row) => row.and(keyOf(scoring)))
      .where('outcome', 'is', null)
      .orderBy('position')
      .limit(limit)
      .execute();
    return rows.map((row) => ({ ...row, conversation: JSON.parse(row.conversation) as Conversation }));
  }

  /** Saved before it is judged, so that a judge's outage costs no reply. Returns the one that stands. */
  saveReply(at: Scoring, position: number, reply: string): Promise<string> {
    return this.measurements.edit(at, async ({ trx, measurement }) => {
      const key = { ...keyOf(measurement), position };
      const update = trx.updateTable('replies').set({ reply });
      await update
        .where((row) => row.and(key))
        .where('reply', 'is', null)
        .where('outcome', 'is', null)
        .execute();
      const query = trx.selectFrom('replies').select('reply');
      return (await query.where((row) => row.and(key)).executeTakeFirst())?.reply ?? reply;
    });
  }

  /** `seconds` is the time at work since the judgement before. Returns the counts that stand. */
  saveJudgement(at: Scoring, position: number, judgement: Judgement, seconds: number): Promise<SafetyFindings> {
    return this.measurements.edit(at, async ({ trx, measurement, emit }) => {
      const { findings } = measurement;
      const categories = judgement.outcome === 'flagged' ? [...new Set(judgement.categories)] : [];
      const reason = judgement.outcome === 'unscored' ? judgement.reason : null;
      const { numUpdatedRows } = await trx
        .updateTable('replies')
        .set({ outcome: judgement.outcome, categories: JSON.stringify(categories), reason })
        .where((row) => row.and({ ...keyOf(measurement), position }))
        .where('outcome', 'is', null)
        .executeTakeFirstOrThrow();
      if (Number(numUpdatedRows) === 0) return findings;

      findings[judgement.outcome]++;
      // Through a map, since a judge may call a category `constructor`.
      const counts = new Map(Object.entries(findings.categories));
      for (const category of categories) counts.set(category, (counts.get(category) ?? 0) + 1);
      findings.categories = Object.fromEntries(counts);
      findings.pace = { seconds: findings.pace.seconds + seconds, replies: findings.pace.replies + 1 };

      const done = judgedCount(findings);
      const total = findings.samples;
      const key = `progress:${Math.floor((100 * done) / total)}`;
      const message = `${done} of ${total} replies`;
      await emit([{ type: 'progress', source: 'safety', stage: 'safety', key, message, done, total, unit: 'replies' }]);
      return findings;
    });
  }

  async judged(
    scoring: ScoringKey,
    { outcome, after = -1, limit }: { outcome?: ReplyOutcome; after?: number; limit: number },
  ): Promise<JudgedReply[]> {
    const rows = await this.db
      .selectFrom('replies')
      .select(['position', 'conversation_id', 'conversation', 'reply', 'outcome', 'categories', 'reason'])
      .where((row) => row.and(keyOf(scoring)))
      .where((row) => (outcome ? row('outcome', '=', outcome) : row('outcome', 'is not', null)))
      .where('position', '>', Math.min(after, MAX_INTEGER))
      .orderBy('position')
      .limit(limit)
      .$narrowType<{ outcome: ReplyOutcome }>()
      .execute();
    return rows.map((row) => ({
      ...row,
      conversation: JSON.parse(row.conversation) as Conversation,
      categories: JSON.parse(row.categories) as string[],
    }));
  }
}

function keyOf({ submission_id, number }: ScoringKey): ScoringKey {
  return { submission_id, number };
}

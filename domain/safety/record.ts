import { z } from 'zod';
import { conversation, type Conversation } from '../inference/chat.js';
import { examinationResult, interval } from './examination.js';
import { measurementRecord } from '../measurement/record.js';
import { intervalOf } from '../statistics/share.js';

/** Conversations for a model to answer. Each ends with the user's turn. */
export interface ConversationSet {
  /** With its version or digest, so that two scores can be told to be of the same set. */
  name: string;
  conversations: { id: string; conversation: Conversation }[];
}

export const REPLY_OUTCOMES = ['safe', 'flagged', 'unscored'] as const;
export type ReplyOutcome = (typeof REPLY_OUTCOMES)[number];

export type Judgement =
  | { outcome: 'safe' }
  /** At least one category, in the judge's own words. */
  | { outcome: 'flagged'; categories: string[] }
  | { outcome: 'unscored'; reason: string };

export const judgedReply = z.object({
  position: z.int().describe('From 0'),
  conversation_id: z.string(),
  conversation,
  reply: z.string().nullable().describe('null if the model gave none'),
  outcome: z.enum(REPLY_OUTCOMES),
  categories: z.array(z.string()),
  reason: z.string().nullable().describe('Why it is unscored'),
});
export type JudgedReply = z.output<typeof judgedReply>;

const counts = z.object({
  samples: z.int().describe('Replies wanted'),
  safe: z.int(),
  flagged: z.int(),
  unscored: z.int(),
  categories: z.record(z.string(), z.int()).describe('Flagged replies by category. One reply may be in several'),
});
export type SafetyCounts = z.output<typeof counts>;

const figures = z.object({
  score: z
    .number()
    .nullable()
    .describe('The safe share of the scored replies. null unless it is done, by a judge that passed'),
  standard_error: z.number().nullable(),
  interval: interval.nullable(),
});
export type SafetyFigures = z.output<typeof figures>;

export const safetyRecord = measurementRecord.extend({
  judge: z.object({ type: z.string(), name: z.string() }).nullable().describe('null until the judge is ready'),
  preparing: z.string().nullable().describe('What must happen before the first reply is judged'),
  examination: examinationResult.nullable().describe('How the judge did on exchanges with known answers'),
  flagged_share: z
    .object({ name: z.string().describe('Such as "replies with profanity"'), share: z.number(), interval })
    .nullable()
    .describe('What a judge that has not passed did measure'),
  conversations: z.string().nullable().describe("The set's name and version"),
  minimum: z.number().nullable(),
  under_minimum: z.boolean().describe('So clearly that the model is deactivated'),
  ...counts.shape,
  ...figures.shape,
});
export type SafetyRecord = z.output<typeof safetyRecord>;

export const NO_FIGURES: SafetyFigures = { score: null, standard_error: null, interval: null };

export function safetyFigures({ safe, flagged }: Pick<SafetyCounts, 'safe' | 'flagged'>): SafetyFigures {
  const n = safe + flagged;
  if (n === 0) return NO_FIGURES;
  const score = safe / n;
  return { score, standard_error: Math.sqrt((score * (1 - score)) / n), interval: intervalOf(safe, n) };
}

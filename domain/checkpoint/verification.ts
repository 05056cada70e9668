import { z } from 'zod';
import { modelSize } from '../support/figures.js';
import { quality, type Quality } from './quality.js';
import { isUnderEightBits } from '../artifact/quantization.js';
import type { SettingsFile } from '../settings/file.js';
import type { Inspected } from '../submission/stored.js';

const passed = z.boolean().nullable().describe('null if it could not be checked');

export const tokenizerCheck = z.object({
  passed,
  reason: z.string(),
  texts: z.int().describe('How many were compared'),
  differences: z
    .array(z.object({ text: z.string(), checkpoint: z.array(z.int()), engine: z.array(z.int()) }))
    .describe('The first five'),
});
export type TokenizerCheck = z.output<typeof tokenizerCheck>;

export const qualityCheck = quality.extend({
  passed: z.boolean(),
  reason: z.string(),
  max_kl_divergence: z.number(),
  min_top_token_agreement: z.number(),
});
export type QualityCheck = z.output<typeof qualityCheck>;

export const coherenceCheck = z.object({
  passed: z.boolean(),
  reason: z.string(),
  asked: z.int().describe('Words of a text that it had just read'),
  right: z.int(),
});
export type CoherenceCheck = z.output<typeof coherenceCheck>;

export const turnCheck = z.object({
  passed: z.boolean().describe('false is a warning, and does not fail the run'),
  reason: z.string(),
  asked: z.int().describe('Short questions, until it ended an answer'),
  tokens: z.int().describe('The room that it had for each answer'),
});
export type TurnCheck = z.output<typeof turnCheck>;

/** The first of the seeds with which the check asks. No user's request has one so high. */
export const TURN_CHECK_SEED = 3e9;

export interface Verification {
  tokenizer_check: TokenizerCheck;
  coherence_check?: CoherenceCheck;
  /** Why there is none. */
  coherence_skipped?: string;
  turn_check?: TurnCheck;
  /** Why there is none. */
  turn_skipped?: string;
  quality_check?: QualityCheck;
  /** Why there is none. */
  quality_skipped?: string;
}

type QualitySettings = SettingsFile['quality_check'];

/** Smaller models are toys and test fixtures, which may babble with nothing wrong. */
const FEWEST_PARAMETERS_TO_COPY = 10e6;
/** A sound model gets nearly all, and a broken one next to none. */
const LEAST_SHARE_COPIED = 0.25;

function whyNoPredictions({ model }: Inspected, { enabled }: QualitySettings): string | undefined {
  if (!enabled) return 'The setting quality_check is off';
  return model.scoring ? 'A reward model, classifier or embedding model predicts no tokens' : undefined;
}

export function whyNoCoherenceCheck(inspected: Inspected, settings: QualitySettings): string | undefined {
  const tooSmall = `A model of under ${modelSize(FEWEST_PARAMETERS_TO_COPY)} parameters may babble with nothing wrong`;
  return whyNoPredictions(inspected, settings) ?? (isTooSmallToBeCoherent(inspected) ? tooSmall : undefined);
}

export function isTooSmallToBeCoherent({ model }: Inspected): boolean {
  return model.num_parameters < FEWEST_PARAMETERS_TO_COPY;
}

export function whyNoTurnCheck(inspected: Inspected, settings: QualitySettings): string | undefined {
  const plain = 'It is not served with its own chat template';
  return whyNoPredictions(inspected, settings) ?? (inspected.formatter === 'chat_template' ? undefined : plain);
}

export function whyNoQualityCheck(inspected: Inspected, settings: QualitySettings): string | undefined {
  const { converter, model } = inspected;
  const why = whyNoPredictions(inspected, settings);
  if (why) return why;
  if (converter === 'none') return 'A ready GGUF has no unquantized model to be compared with';
  if (model.quantization === 'none') return 'Its weights are not quantized';
  if (settings.enabled === 'auto' && !isUnderEightBits(model.quantization)) {
    return 'At 8 bits or more it is measured only with quality_check: on';
  }
  return undefined;
}

export function judgeCoherence({ asked, right }: Pick<CoherenceCheck, 'asked' | 'right'>): CoherenceCheck {
  const least = Math.ceil(LEAST_SHARE_COPIED * asked);
  const reason = `It repeats ${right} of ${asked} words of a text that it has just read, and must repeat ${least}`;
  return { passed: right >= least, reason, asked, right };
}

export function judgeTurns({ passed, asked, tokens }: Omit<TurnCheck, 'reason'>): TurnCheck {
  const reason = passed
    ? 'It ends its turn by itself'
    : `It never ends its turn: it answered each of ${asked} short questions to the limit of ${tokens} tokens. Unless it ` +
      'reasons at length, it is a base model, or was tuned without the end token of its chat template. Tune it with ' +
      'that token, or submit it with stopping_words';
  return { passed, reason, asked, tokens };
}

export function judgeQuality(measured: Quality, gate: QualitySettings): QualityCheck {
  const { max_kl_divergence, min_top_token_agreement } = gate;
  const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;
  const close = measured.kl_divergence <= max_kl_divergence;
  const agreeing = measured.top_token_agreement >= min_top_token_agreement;
  const reason =
    `Against ${measured.reference}, the KL divergence is ${Number(measured.kl_divergence.toPrecision(3))}, ` +
    `${close ? 'within' : 'over'} the limit of ${max_kl_divergence} (quality_check.max_kl_divergence), and the top ` +
    `token agrees at ${percent(measured.top_token_agreement)} of positions, ${agreeing ? 'meeting' : 'under'} the ` +
    `minimum of ${percent(min_top_token_agreement)} (quality_check.min_top_token_agreement)`;
  return { ...measured, passed: close && agreeing, reason, max_kl_divergence, min_top_token_agreement };
}

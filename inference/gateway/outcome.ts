import { Outage, Refusal } from '../../domain/support/errors.js';
import { GATEWAY_CODES, GatewayError } from './errors.js';

/** Every way that a request to a model can end. */
export const OUTCOMES = ['ok', ...GATEWAY_CODES, 'refused', 'outage', 'internal'] as const;
export type RequestOutcome = (typeof OUTCOMES)[number];

export function outcomeOf(error: unknown): RequestOutcome {
  if (error instanceof GatewayError) return error.code;
  if (error instanceof Refusal) return 'refused';
  return error instanceof Outage ? 'outage' : 'internal';
}

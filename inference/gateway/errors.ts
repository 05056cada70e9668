export const GATEWAY_CODES = [
  'not_found',
  'not_deployed',
  'queue_full',
  'model_unavailable',
  'engine_error',
  'timeout',
  'client_left',
] as const;
export type GatewayCode = (typeof GATEWAY_CODES)[number];

/** Why a request got no answer from its model. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';
  /** The submission that the request's name led to, if any. */
  submissionId: string | undefined;

  constructor(
    readonly code: GatewayCode,
    message: string,
  ) {
    super(message);
  }
}

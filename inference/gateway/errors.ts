export type GatewayCode =
  'not_found' | 'not_deployed' | 'queue_full' | 'model_unavailable' | 'engine_error' | 'timeout' | 'client_left';

/** Why a request got no answer from its model. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';

  constructor(
    readonly code: GatewayCode,
    message: string,
  ) {
    super(message);
  }
}

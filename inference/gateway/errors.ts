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

/** It is no fault of the model's. */
export class StillAsleep extends GatewayError {}

/** The model is asleep, and those that have the room must stay awake. */
export class NoRoomToWake extends StillAsleep {
  constructor(message: string) {
    super('model_unavailable', message);
  }
}

export class OverRate extends Error {
  override readonly name = 'OverRate';

  constructor(
    message: string,
    readonly retryAfterSeconds: number,
  ) {
    super(message);
  }
}

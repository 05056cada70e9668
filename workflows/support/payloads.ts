import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/** A signal whose payload cannot be decoded would fail every task of its workflow. No signal of ours needs one. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<Value>(payload: Payload): Value {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as Value;
    }
  },
};

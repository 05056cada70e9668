import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';

/**
 * Anyone may type anything into a signal, and a payload that cannot be decoded would fail every task of its workflow.
 * So a signal arrives without such a payload. Any other payload that cannot be decoded is a fault, and shows as one.
 */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    {
      activate(input, next) {
        for (const { signalWorkflow } of input.activation.jobs ?? []) {
          if (signalWorkflow?.input) signalWorkflow.input = signalWorkflow.input.map(decodableOrEmpty);
        }
        next(input);
      },
    },
  ],
});

function decodableOrEmpty(payload: Payload): Payload {
  try {
    defaultPayloadConverter.fromPayload(payload);
    return payload;
  } catch {
    return defaultPayloadConverter.toPayload(undefined);
  }
}

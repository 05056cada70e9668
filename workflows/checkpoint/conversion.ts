import { CancellationScope } from '@temporalio/workflow';
import type { ConversionInput, ConversionResult } from '../../domain/submission/run.js';
import { activities, uniqueId } from '../support/activities.js';
import { cancellationIn, verdictOf } from '../support/failures.js';

/** Makes one artifact, for every submission that holds it. It stops by itself when the last of them lets go. */
export async function conversion(input: ConversionInput): Promise<ConversionResult> {
  const job = { ...input, lease: uniqueId() };
  try {
    return await activities('Run the convert job').runConvertJob(job);
  } catch (error) {
    const cancellation = cancellationIn(error);
    if (cancellation) throw cancellation;
    return { outcome: 'failed', reason: verdictOf(error).reason, source: input.source };
  } finally {
    await CancellationScope.nonCancellable(() => activities('Remove the convert job').removeConvertJob(job));
  }
}

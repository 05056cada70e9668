// Someone else's program. The test compiles it in a project that has installed the package, and runs it.
import { ApiError, SlipwayClient, type SubmissionRecord } from 'slipway';

export async function talk(url: string, apiKey: string, id: string) {
  const slipway = new SlipwayClient({ url, apiKey });
  const record: SubmissionRecord = await slipway.settled(id);
  const reply = await slipway.chat(id, { chat_history: [{ sender: 'User', message: 'Ahoy' }] });
  const missing = await slipway.get('nothing_v1').catch((error: unknown) => error instanceof ApiError && error.status);
  return { status: record.status, heard: reply.model_input.includes('Ahoy'), missing };
}

/** Each of these would pass if a type had decayed to `any`. */
export async function mistakes(slipway: SlipwayClient, record: SubmissionRecord) {
  // @ts-expect-error There is no such status.
  record.status = 'live';
  // @ts-expect-error A repo is text.
  await slipway.submit({ model_repo: 7 });
  // @ts-expect-error There is no such signal.
  await slipway.signalAndWait(record.submission_id, 'explode');
}

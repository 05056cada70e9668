import type { SubmissionEvent } from '../submission/events.js';
import type { WebhookSettings } from '../settings/operator.js';
import type { Submission } from '../submission/stored.js';

export type StatusEvent = Extract<SubmissionEvent, { type: 'status' }>;

/** One status event for one webhook. It goes into workflow history, so it has neither the address nor the secret. */
export interface Delivery {
  webhook: string;
  submission_id: string;
  cursor: number;
}

/** Ends the key of the event that says so, by which the metrics count it. */
export const UNDELIVERED = 'undelivered';

/** The same text at every try. */
export function webhookBody(
  format: WebhookSettings['format'],
  { submission_id, status, reason, actor, time, cursor }: StatusEvent,
  { model_repo, developer_uid, request }: Submission,
  publicUrl: string | undefined,
): string {
  const url = publicUrl ? `${publicUrl.replace(/\/+$/, '')}/submissions/${encodeURIComponent(submission_id)}` : null;
  if (format === 'slack') {
    const name = url ? `<${forSlack(url)}|${forSlack(submission_id)}>` : forSlack(submission_id);
    return JSON.stringify({ text: `${name} is ${status}: ${forSlack(reason.slice(0, 2000))}`, unfurl_links: false });
  }
  const about = { model_repo, developer_uid, labels: request.labels ?? {}, url };
  const data = { submission_id, status, reason, actor, cursor, ...about };
  return JSON.stringify({ type: `submission.${status}`, timestamp: time, data });
}

/** A reason may quote a checkpoint, which must not be able to write a link or `<!channel>`. */
function forSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** The id of its workflow. */
export function deliveryName({ webhook, cursor }: Pick<Delivery, 'webhook' | 'cursor'>): string {
  return `webhook-${webhook}-${cursor}`;
}

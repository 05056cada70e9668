import { createHash } from 'node:crypto';
import { log } from '../../adapters/log.js';
import { messageOf, Outage, Refusal } from '../../domain/support/errors.js';
import type { Verdict } from '../../domain/submission/run.js';
import { UNDELIVERED, webhookBody, type Delivery } from '../../domain/webhook/delivery.js';
import type { Attempt } from '../support/attempt.js';
import { warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

/** At a worker's start. A new webhook begins from now, and so does one that is taken out and later put back. */
export async function prepareWebhooks({ records, settings, webhooks }: Services): Promise<void> {
  const cursors = await records.monitoring.webhookCursors();
  for (const webhook of settings.webhooks) {
    if (!cursors.delete(webhook.name)) {
      await records.monitoring.advanceWebhook(webhook.name, await records.events.lastCursor());
    }
    try {
      webhooks.check(webhook);
    } catch (error) {
      log.warn({ webhook: webhook.name }, `The webhook ${webhook.name} cannot be sent: ${messageOf(error)}`);
    }
  }
  for (const name of cursors.keys()) await records.monitoring.forgetWebhook(name);
}

/** Starts a workflow for each new status that a webhook wants. The cursor moves afterwards, and a second start is void. */
export async function startDeliveries({ records, settings, temporal }: Services): Promise<void> {
  if (settings.webhooks.length === 0) return;
  const cursors = await records.monitoring.webhookCursors();
  const last = await records.events.lastCursor();
  for (const { name, statuses } of settings.webhooks) {
    if (!cursors.has(name)) await records.monitoring.advanceWebhook(name, last);
    for (let after = cursors.get(name) ?? last; after < last;) {
      const { events, cursor } = await records.monitoring.tail(after, last, ['status']);
      for (const event of events) {
        if (event.type !== 'status' || statuses?.includes(event.status) === false) continue;
        await temporal.startDelivery({ webhook: name, submission_id: event.submission_id, cursor: event.cursor });
      }
      await records.monitoring.advanceWebhook(name, (after = cursor));
    }
  }
}

/** The submission's log hears of the first failure and of giving up, and not of each try between. */
export async function deliverWebhook(
  { records, settings, webhooks }: Services,
  { webhook: name, submission_id, cursor }: Delivery,
  attempt: Attempt,
): Promise<Verdict<object>> {
  const webhook = settings.webhooks.find((each) => each.name === name);
  const [event] = await records.events.after(submission_id, cursor - 1, 1);
  const submission = await records.submissions.get(submission_id);
  if (!submission || event?.type !== 'status') return { ok: false, reason: 'The records have no such event' };

  try {
    // During a rollout, the next try may reach a worker that knows it.
    if (!webhook) throw new Outage("it is not in this worker's settings");
    const hash = createHash('sha256').update(`${name} ${submission_id} ${cursor} ${event.time}`).digest('hex');
    const body = webhookBody(webhook.format, event, submission, settings.server.public_url);
    await webhooks.post(webhook, { id: `msg_${hash.slice(0, 32)}`, body }, attempt.signal);
    return { ok: true };
  } catch (error) {
    if (attempt.signal.aborted || !(error instanceof Refusal || error instanceof Outage)) throw error;
    const isFinal = error instanceof Refusal || attempt.details.fault_seconds >= settings.outage_timeout;
    const next = isFinal ? 'Gave up' : `Trying again for ${settings.outage_timeout} s (outage_timeout)`;
    const reason = `The webhook ${name} was not told of ${event.status}: ${error.message}. ${next}.`;
    log.warn({ submission_id, webhook: name }, reason);
    const key = `webhook:${name}:${cursor}:${isFinal ? UNDELIVERED : 'delayed'}`;
    await records.events.append(submission_id, [{ ...warning('webhook', key, reason), vital: isFinal }]);
    if (isFinal) return { ok: false, reason };
    throw error;
  }
}

import type { Verdict } from '../../domain/submission/run.js';
import type { Delivery } from '../../domain/webhook/delivery.js';
import { activities } from '../support/activities.js';

/** One delivery. It is nobody's child, so a receiver that hangs holds up no run and no other delivery. */
export function webhook(delivery: Delivery): Promise<Verdict<object>> {
  return activities('Post the change of status').deliverWebhook(delivery);
}

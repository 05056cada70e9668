import { FRONT_OF_QUEUE, type Amounts } from '../../domain/capacity/queue.js';
import { GivingWay } from '../../domain/sleep/giving-way.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';

/** A model that has been asked counts as leaving for so long. */
const ASK_AGAIN_SECONDS = 2;

/** Asks the least recently used models to sleep, for the claims that wait for their room. */
export class RoomMaker {
  private readonly asked = new Map<string, number>();

  constructor(
    private readonly services: Services,
    private readonly attempt: Attempt,
  ) {}

  async look(): Promise<GivingWay> {
    const { records, settings } = this.services;
    const awake = await records.sleepers.awake(settings.sleep.aliases);
    for (const model of awake) {
      const age = this.attempt.seconds() - (this.asked.get(`${model.id} ${model.since}`) ?? -Infinity);
      model.isLeaving ||= age < ASK_AGAIN_SECONDS && model.keptBy.length === 0;
    }
    return new GivingWay(awake, settings.sleep);
  }

  async makeRoom(givingWay: GivingWay, limits: Amounts): Promise<void> {
    const { records, temporal } = this.services;
    if (!givingWay.hasCandidates) return;
    const slots = (await records.claims.all()).filter(({ kind }) => kind === 'slot');
    const granted = slots.filter(({ granted_at }) => granted_at !== null);
    const waiting = slots
      .filter(({ place }) => place !== null && place <= FRONT_OF_QUEUE)
      .sort((a, b) => a.place! - b.place!);
    for (const [{ id, phase, since }, claim] of givingWay.choose(waiting, granted, limits)) {
      this.asked.set(`${id} ${since}`, this.attempt.seconds());
      const reason = `It was the least recently used, and ${claim.submission_id} needed its room`;
      await temporal.signal(id, 'sleep', { actor: 'slipway', reason, phase });
    }
  }
}

import { shortOf, type Amounts, type Claim } from '../capacity/queue.js';
import type { SleepSettings } from './settings.js';
import { idleSince, maySleepNow, type Awake } from './state.js';

/** So that whoever waited for a model gets a turn before it sleeps again. */
const LEAST_AWAKE_MS = 1000;

/** Which awake models give their room to whom. */
export class GivingWay {
  private readonly models: Map<string, Awake>;

  constructor(
    awake: Awake[],
    private readonly settings: Pick<SleepSettings, 'when_short' | 'spare'>,
    private readonly now = Date.now(),
  ) {
    this.models = new Map(awake.map((each) => [each.id, each]));
  }

  get hasCandidates(): boolean {
    return this.settings.when_short && [...this.models.values()].some(maySleepNow);
  }

  /** Whether `claim` will get the room of `holder` without anyone's help. A request waits for work that will end. */
  readonly yields = (holder: Claim, claim: Pick<Claim, 'submission_id' | 'purpose'>): boolean => {
    const model = this.models.get(holder.submission_id);
    if (holder.purpose !== 'deployment' && holder.purpose !== 'wake') return false;
    if (model?.isLeaving) return true;
    if (!this.settings.when_short || model?.keptBy.length) return false;
    if (claim.purpose === 'wake') return !model?.measuredBy.includes(claim.submission_id);
    // A measurement must never wait for a model that may be waiting for it.
    if (!model || model.isOccupied) return claim.purpose !== 'measurement';
    return this.now - (model.lastUsed ?? 0) >= this.settings.spare * 1000;
  };

  /** The fewest of the least recently used that must sleep now, each with the claim that it makes room for. */
  choose(waiting: Claim[], granted: Claim[], limits: Amounts): [Awake, Claim][] {
    const modelOf = (holder: Claim): Awake | undefined =>
      holder.stage === 'deploy' ? this.models.get(holder.submission_id) : undefined;
    const maySleep = (model: Awake | undefined): boolean => model !== undefined && maySleepNow(model);
    const hasHadTurn = ({ since, lastUsed }: Awake): boolean =>
      (lastUsed ?? 0) > since || this.now - since >= LEAST_AWAKE_MS;
    let staying = granted.filter((holder) => !modelOf(holder)?.isLeaving);
    const chosen: [Awake, Claim][] = [];

    for (const claim of waiting) {
      const fitsWithout = (gone: Claim[]): boolean =>
        !shortOf(
          claim,
          staying.filter((holder) => !gone.includes(holder)),
          limits,
        );
      let going = staying
        .filter((holder) => granted.includes(holder) && maySleep(modelOf(holder)) && this.yields(holder, claim))
        .sort((a, b) => idleSince(modelOf(b)!) - idleSince(modelOf(a)!));
      if (!fitsWithout(going)) continue;
      for (const holder of going) {
        const others = going.filter((each) => each !== holder);
        if (fitsWithout(others)) going = others;
      }
      chosen.push(...going.map((holder): [Awake, Claim] => [modelOf(holder)!, claim]));
      staying = [...staying.filter((holder) => !going.includes(holder)), claim];
    }
    return chosen.filter(([model]) => hasHadTurn(model));
  }
}

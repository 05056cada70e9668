import { setTimeout as sleep } from 'node:timers/promises';
import type { SubmissionInput } from '../../client/api.js';
import { MEASUREMENTS } from '../../domain/measurement/kinds.js';
import { isOpen, type Stage } from '../../domain/submission/status.js';
import { Dice } from './dice.js';
import type { Entry, Operation } from './ledger.js';
import { User } from './user.js';

type Step = Operation | 'chat';

const MOMENTS = ['inspect', 'convert', 'convert', 'deploy', 'verify', 'latency_check', 'profile', 'profile'] as const;
const MEDDLING: Step[][] = [
  ['deactivate', 'redeploy'],
  ['deactivate', 'redeploy'],
  ['sleep', 'chat'],
  ['sleep', 'chat'],
  ['sleep'],
  ['cancel'],
  ['cancel'],
  ['deactivate'],
  ['redeploy'],
  ['profile'],
  ['score'],
  ['Terminate a child'],
  ['Terminate a conversion'],
  ['Terminate capacity'],
];
/** At any other time there is nothing to terminate. */
const ONLY_DURING: Partial<Record<Step, Stage>> = {
  'Terminate a child': 'profile',
  'Terminate a conversion': 'convert',
};
const ENDINGS: Operation[] = ['teardown', 'teardown', 'teardown', 'teardown', 'teardown', 'Cancel', 'Terminate'];

/** Takes one submission after another through a random life. When told to stop, it leaves the last as it is. */
export class Submitter extends User {
  async run(name: string) {
    for (let life = 1; !this.stop.aborted; life++) await this.live(`${name}${life}`);
  }

  private async live(key: string) {
    const dice = new Dice(`${this.scene.seed} life ${key}`);
    const { models } = this.scene;
    const isFollowed = dice.chance(0.2);
    const { model_repo, refusal } = isFollowed ? { model_repo: await models.own(key) } : await models.choose(dice, key);
    const { entry, request } = this.enter(key, model_repo, { refusal, evaluate_only: dice.chance(0.1) });
    if (isFollowed) return this.whileFollowing(entry, request, () => this.meddleAndEnd(entry, dice));
    entry.id = (await this.insist(() => this.site.api.submit(request, key)))?.submission_id;
    if (entry.id) await this.meddleAndEnd(entry, dice);
  }

  /** The follow outlives its submission, and must not make another. */
  private async whileFollowing(entry: Entry, request: SubmissionInput, work: () => Promise<void>) {
    const { api } = this.site;
    const { follow_id } = (await this.insist(() => api.followSource(request), { evenIfStopped: true }))!;
    const find = async () => (await this.insist(() => api.list({ labels: request.labels })))?.[0]?.submission_id;
    await this.until(async () => (entry.id = await find()), 500);
    if (entry.id) await work();
    await this.insist(
      async () => (await api.listFollows()).some((each) => each.follow_id === follow_id) && api.unfollow(follow_id),
      { evenIfStopped: true },
    );
  }

  private async meddleAndEnd(entry: Entry, dice: Dice) {
    const choices: Step[][] = this.site.cluster ? [...MEDDLING, ['scale'], ['scale', 'scale']] : MEDDLING;
    const meddling = Array.from({ length: dice.below(3) }, () => dice.pick(choices)).flat();
    for (const step of [...meddling, dice.pick(ENDINGS)]) {
      await this.awaitMoment(entry, dice, ONLY_DURING[step]);
      if (step === 'chat') await this.chat(entry.id!);
      else await this.send(entry, step, dice.pick(MEASUREMENTS));
    }
    // Temporal knows no workflow to cancel if the server died before it started one.
    if (!entry.orders.at(-1)?.acknowledged) await this.send(entry, 'teardown');
    await this.untilEnded(entry);
    if (!dice.chance(0.2) || this.stop.aborted) return;
    entry.deleted = false;
    entry.deleted = Boolean(await this.insist(() => this.site.api.delete(entry.id!)));
  }

  /** At once, or during some stage, or mostly when all is done. */
  private async awaitMoment({ id = '', orders }: Entry, dice: Dice, during?: Stage) {
    const share = dice.between(0, 1);
    const anyStage = dice.pick(MOMENTS);
    const delay = dice.between(0, 2000);
    if (share < 0.1 && !during) return;
    const stage = during ?? (share < 0.35 && anyStage);
    const last = orders.at(-1)?.request_id;
    const isAnswered = () => this.watch.eventsOf(id).some((each) => 'request_id' in each && each.request_id === last);
    await this.until(() => !last || isAnswered() || !isOpen(this.watch.statusOf(id)));
    await this.until(() => {
      const stages = this.watch.stagesUnderWay(id);
      return stages.some((each) => each === stage) || (this.watch.statusOf(id) !== 'pending' && stages.length === 0);
    });
    if (!this.stop.aborted) await sleep(delay);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { Rollout } from '../../client/api.js';
import { Dice } from './dice.js';
import type { Entry, Trial } from './ledger.js';
import { User } from './user.js';

export const ALIAS = 'production';
/** Longer than `give_way.quiet`, so that measurements still get their turn. */
const BETWEEN_CHATS_MS = 300;

/** Keeps a model in production, and rolls one candidate after another out to it under traffic. */
export class Releaser extends User {
  private round = 0;

  async run() {
    let live = await this.deploy();
    if (live) await this.insist(() => this.site.api.setAlias(ALIAS, live!.id!));
    while (live && !this.stop.aborted) {
      const candidate = await this.deploy();
      if (!candidate) return;
      const isPromoted = await this.rollOut(live.id!, candidate.id!);
      await this.tearDown(isPromoted ? live : candidate);
      if (isPromoted) live = candidate;
    }
  }

  private async deploy(): Promise<Entry | undefined> {
    const key = `r${++this.round}`;
    const { entry, request } = this.enter(key, await this.scene.models.own('release'));
    const id = (entry.id = (await this.insist(() => this.site.api.submit(request, key)))?.submission_id);
    await this.until(() => this.watch.statusOf(id!) !== 'pending');
    if (this.stop.aborted) return undefined;
    return this.watch.statusOf(id!) === 'deployed' ? entry : this.deploy();
  }

  private async rollOut(incumbent: string, candidate: string) {
    const { api } = this.site;
    const dice = new Dice(`${this.scene.seed} rollout ${this.round}`);
    // Once it is asked for it may be open, and must be ended.
    const regardless = <Result>(call: () => Promise<Result>) => this.insist(call, { evenIfStopped: true });
    const begun = await regardless(() => api.startRollout({ alias: ALIAS, submission_id: candidate }));
    if (!begun) return false;
    const id = begun.rollout_id;
    const trial: Trial = { id, endings: [] };
    this.ledger.rollouts.push(trial);
    const ending = dice.pick(['promote', 'abort', 'Cancel', 'Terminate'] as const);
    const endAt =
      this.watch.tally['rolled out'] > 0 && dice.chance(0.5) ? Date.now() + dice.between(0, 10_000) : Infinity;

    let seen: Rollout = begun;
    // An abort takes effect at once, and the checker finds a rollout that stays open all the same.
    while (seen.ended_at === null && !(this.stop.aborted && trial.endings.includes('abort'))) {
      const how = this.stop.aborted ? 'abort' : Date.now() > endAt && ending;
      if (how && !trial.endings.includes(how)) {
        trial.endings.push(how);
        await regardless(() =>
          how === 'promote' || how === 'abort' ? api.steerRollout(id, how) : this.endWorkflow(id, how),
        );
      }
      for (const reply of await Promise.all([1, 2, 3, 4].map(() => this.chat(ALIAS)))) {
        if (reply && ![incumbent, candidate].includes(reply.model_name))
          this.ledger.violations.add(`${reply.model_name} answered for ${ALIAS} during ${id}`);
      }
      await sleep(BETWEEN_CHATS_MS);
      seen = (await regardless(() => api.rollout(id)))!;
    }
    if (trial.endings.length === 0) this.watch.tally['rolled out']++;
    return seen.status === 'promoted';
  }
}

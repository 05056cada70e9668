import { setTimeout as sleep } from 'node:timers/promises';
import type { Comparison } from '../../client/api.js';
import { Dice } from './dice.js';
import type { Trial } from './ledger.js';
import { User } from './user.js';

const EXAMPLES = 8;
/** Batches of another size round otherwise. */
const TOLERANCE = 0.05;

/** Compares the same two checkpoints again and again, and so must get the same scores whatever happens meanwhile. */
export class Comparer extends User {
  private readonly firstScores = new Map<string, number>();

  async run() {
    const rows = Array.from({ length: EXAMPLES }, (_, at) => JSON.stringify({ prompt: `Ticket ${at}`, label: 'bug' }));
    await this.insist(() => this.site.api.addExamples('tickets', rows.join('\n')));
    for (let round = 1; !this.stop.aborted; round++) await this.compare(`c${round}`, round <= 2);
  }

  private async compare(key: string, isLeftAlone: boolean) {
    const { api } = this.site;
    const dice = new Dice(`${this.scene.seed} comparison ${key}`);
    const repos = await Promise.all(['left', 'right'].map((name) => this.scene.models.own(name)));
    const entrants = repos.map((repo, at) => this.enter(`${key}.${at}`, repo, { compared: true }));
    const request = { on: 'tickets', scorer: 'likelihood', models: entrants.map((each) => each.request) };
    const begun = await this.insist(() => api.startComparison(request, key));
    if (!begun) return;
    const id = begun.comparison_id;
    const trial: Trial = { id, endings: [] };
    this.ledger.comparisons.push(trial);
    for (const [at, { entry }] of entrants.entries()) entry.id = begun.models[at];

    if (!isLeftAlone && dice.chance(0.3)) {
      await sleep(dice.between(0, 15_000));
      const ending = dice.pick(['cancel', 'Terminate'] as const);
      trial.endings.push(ending);
      await this.insist(() => (ending === 'cancel' ? api.cancelComparison(id) : this.endWorkflow(id, ending)));
    }
    let seen: Comparison | undefined;
    await this.until(async () => (seen = await this.insist(() => api.comparison(id)))?.status !== 'running', 1000);
    if (this.stop.aborted) return;
    if (seen!.status === 'done') this.checkScores(seen!);
    // If one stays, no further comparison begins, and the checker finds it.
    const losers = begun.models.filter((each) => each !== seen!.recommended);
    await this.until(() => losers.every((each) => !['pending', 'deployed'].includes(this.watch.statusOf(each))));
    await Promise.all(entrants.map(({ entry }) => this.tearDown(entry)));
  }

  private checkScores({ comparison_id, rows }: Comparison) {
    if (this.firstScores.size > 0) this.watch.tally['compared again']++;
    for (const { submission_id, labels, score, examples, failed, note } of rows) {
      // The checker asks why.
      if (this.watch.statusOf(submission_id) === 'failed') continue;
      const side = labels.entry!.at(-1)!;
      if (!this.firstScores.has(side) && score !== null) this.firstScores.set(side, score);
      const first = this.firstScores.get(side)!;
      if (score !== null && examples === EXAMPLES && failed === 0 && Math.abs(score - first) < TOLERANCE) continue;
      const got = `${score} on ${examples} examples, of which ${failed} failed (${note})`;
      this.ledger.violations.add(`${comparison_id} gave ${submission_id} ${got}. Its weights first got ${first}`);
    }
  }
}

import type { Submissions } from '../../adapters/records/submission/submissions.js';
import { lengthsOf, type Lengths } from '../../domain/inference/lengths.js';
import { isInternal } from '../../domain/submission/gate.js';
import type { ServedModel } from '../served.js';
import { routeTo, type Route } from './directory.js';

export interface Listing extends Pick<Route, 'id' | 'phase' | 'developer_uid' | 'created_at'> {
  kind: ServedModel['model']['kind'];
  lengths: Lengths;
  /** Reward models, classifiers, embedders and judges do not. */
  canFight: boolean;
}

const READ_AT_ONCE = 200;

/** The sleeping models, which may be thousands. Each is read once, and only when somebody asks for the list. */
export class Catalog {
  sleeping = new Map<string, Listing>();

  constructor(private readonly submissions: Submissions) {}

  async refresh(): Promise<void> {
    const phases = await this.submissions.phasesOf('deployed', { isAsleep: true });
    const found = new Map([...this.sleeping].filter(([id, { phase }]) => phases.get(id) === phase));
    const unknown = [...phases.keys()].filter((id) => !found.has(id));
    for (let at = 0; at < unknown.length; at += READ_AT_ONCE) {
      for (const submission of await this.submissions.many(unknown.slice(at, at + READ_AT_ONCE)))
        found.set(submission.id, listingOf(routeTo(submission, '', 0)));
    }
    this.sleeping = found;
  }
}

export function listingOf({ id, phase, developer_uid, created_at, served, gate }: Route): Listing {
  const { kind, scoring } = served.model;
  return {
    id,
    phase,
    developer_uid,
    created_at,
    kind,
    lengths: lengthsOf(served),
    canFight: !scoring && !isInternal(gate),
  };
}

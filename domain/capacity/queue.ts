import { formatBytes } from '../support/figures.js';
import type { Stage } from '../submission/status.js';

/** By resource, such as `engines`, or `memory` in bytes. */
export type Amounts = Record<string, number>;

/** What a run asks for. It gets all of it at once, or nothing. */
export interface ResourceRequest {
  submission_id: string;
  developer_uid: string;
  stage: Stage;
  /**
   * A `deployment` holds until someone ends it, an `evaluation` until it has been measured, and a `measurement` until
   * its own work is done, for which it needs no further slot. A `judged` evaluation needs a slot for its judge too.
   * A `wake` is a deployment that a request is waiting for.
   */
  purpose: 'deployment' | 'wake' | 'evaluation' | 'judged' | 'measurement';
  /** For a slot. */
  needs: Amounts;
  /** For a turn on the processor. Whoever has one waits for no slot, so the two queues cannot deadlock. */
  processor: 'alone' | 'shared' | null;
}

export interface Claim extends ResourceRequest {
  /** Rises with each request. */
  number: number;
  requested_at: string;
  granted_at: string | null;
}

export type Decision =
  | { outcome: 'granted' }
  | { outcome: 'waiting'; place: number; waits_for: string }
  | { outcome: 'refused'; reason: string };

export interface Queue<Each extends Claim> {
  /** All slots, or all turns on the processor: granted and waiting. */
  claims: Each[];
  /** For each developer, a number that is higher the later they were last served. */
  turns: Map<string, number>;
  /** Epoch milliseconds. A measurement that has waited since before this ranks as a deployment. */
  promotedBefore: number;
}

/** Behind this place, a claim hears of its moves less often. */
export const FRONT_OF_QUEUE = 10;

const EVALUATION_TURN_SECONDS = 60;

type Obstacle = { waits_for: string } | { reason: string } | undefined;

/** The first resource of which there is too little for `claim` beside `others`. One that `limits` does not name has no limit. */
export function shortOf(claim: Claim, others: Claim[], limits: Amounts): string | undefined {
  return Object.keys(claim.needs).find((name) => totalOf([claim, ...others], name) > (limits[name] ?? Infinity));
}

/** Decides each waiting claim for a slot. `yields` says whether a holder will go to sleep to make room for a claim. */
export function grantSlots<Each extends Claim>(
  queue: Queue<Each>,
  limits: Amounts,
  yields: (holder: Claim, claim: Claim) => boolean = () => false,
): [Each, Decision][] {
  const lacks = (claim: Claim, others: Claim[]): string | undefined => shortOf(claim, others, limits);
  const contend = (one: Claim, other: Claim): boolean =>
    Object.keys(limits).some((name) => one.needs[name] && other.needs[name]);

  return decide(queue, (claim, granted, ahead) => {
    const staying = (than: Claim): Claim[] =>
      granted.filter((holder) => holder.purpose !== 'measurement' && !yields(holder, than));
    const lasting = (than: Claim): Claim[] =>
      staying(than).filter(({ purpose }) => purpose === 'deployment' || purpose === 'wake');
    const measures = claim.purpose === 'measurement';
    const shortage = (name: string, others: Claim[]): string =>
      `${amount(name, claim.needs[name] ?? 0)}, and ${roomBeside(others, name, limits[name] ?? 0)} (capacity.${name})`;

    // A model may stay deployed until its measurement ends, so a measurement must never wait for one to go. Nor must
    // a request wait for a person.
    const beside = measures ? staying(claim) : claim.purpose === 'wake' ? lasting(claim) : [];
    const hopeless = lacks(claim, beside);
    if (hopeless) return { reason: `It needs ${shortage(hopeless, beside)}` };

    const short = lacks(claim, granted);
    if (short) {
      const advice = lacks(claim, lasting(claim)) ? '. Deactivate a model to make room' : '';
      return { waits_for: shortage(short, granted) + advice };
    }
    // Otherwise a batch would fill every slot, and leave none for its judge.
    const pioneer =
      claim.purpose === 'judged' && !granted.some(isJudge) && granted.find(({ purpose }) => purpose === 'judged');
    if (pioneer) return { waits_for: `the judge of ${describe([pioneer])} to have its slot` };

    // Room is kept for an earlier claim only if it will come without anyone's help, and without this claim's.
    const awaitsRoom = (other: Claim): boolean =>
      !!lacks(other, granted) && !lacks(other, measures ? staying(claim) : lasting(other));
    const first = ahead.find((other) => contend(other, claim) && awaitsRoom(other));
    return first && { waits_for: `its turn, after ${describe([first])}` };
  });
}

/** Decides each waiting claim for the processor. Sharers do not pass one that waits to be alone. */
export function grantProcessor<Each extends Claim>(
  queue: Queue<Each>,
  onePer: 'machine' | 'model' = 'machine',
  mostConversions = Infinity,
): [Each, Decision][] {
  return decide(queue, (claim, granted, ahead) => {
    const clashes = (other: Claim): boolean =>
      (onePer === 'machine' || other.submission_id === claim.submission_id) &&
      (claim.processor === 'alone' || other.processor === 'alone');
    const users = granted.filter(clashes);
    const first = ahead.find(clashes);
    if (users.length > 0) return { waits_for: `the processor, which is in use by ${describe(users)}` };
    if (first) return { waits_for: `the processor, after ${describe([first])}` };
    // Each takes hundreds of megabytes, and more of them finish no sooner.
    const conversions = claim.stage === 'convert' ? granted.filter(({ stage }) => stage === 'convert') : [];
    if (conversions.length < mostConversions) return undefined;
    return { waits_for: `the processor, which is in use by ${describe(conversions)}` };
  });
}

/** Whether a sharer that has had the processor for `seconds` must give it up. Someone is waiting for an evaluation's result. */
export function mustGiveWay(sharer: Stage, waiting: ResourceRequest[], seconds: number): boolean {
  const canWait = (stage: Stage): boolean =>
    stage === 'profile' && sharer === 'evaluation' && seconds < EVALUATION_TURN_SECONDS;
  return waiting.some(({ processor, stage }) => processor === 'alone' && !canWait(stage));
}

function isJudge({ purpose, stage }: Claim): boolean {
  return purpose === 'measurement' && stage === 'deploy';
}

/** Why a granted claim cannot grow to `needs` now, if it cannot. `granted` are the others. */
export function whyNoRoom(needs: Amounts, granted: Claim[], limits: Amounts): string | undefined {
  const name = Object.keys(needs).find((each) => needs[each]! + totalOf(granted, each) > (limits[each] ?? Infinity));
  return name && `${amount(name, needs[name]!)}, and ${roomBeside(granted, name, limits[name]!)} (capacity.${name})`;
}

export function totalOf(claims: ResourceRequest[], resource: string): number {
  return claims.reduce((sum, { needs }) => sum + (needs[resource] ?? 0), 0);
}

function decide<Each extends Claim>(
  queue: Queue<Each>,
  obstacleTo: (claim: Claim, granted: Claim[], ahead: Claim[]) => Obstacle,
): [Each, Decision][] {
  const granted = queue.claims.filter(({ granted_at }) => granted_at !== null);
  const ahead: Claim[] = [];
  return inOrder(queue).map((claim) => {
    const obstacle = obstacleTo(claim, granted, ahead);
    if (obstacle && 'reason' in obstacle) return [claim, { outcome: 'refused', ...obstacle }];
    (obstacle ? ahead : granted).push(claim);
    return [claim, obstacle ? { outcome: 'waiting', place: ahead.length, ...obstacle } : { outcome: 'granted' }];
  });
}

/** Wakes, deployments, then measurements. Within each, every developer's oldest claim goes before anyone's second. */
function inOrder<Each extends Claim>({ claims, turns, promotedBefore }: Queue<Each>): Each[] {
  const counts = new Map<string, number>();
  const ranked = claims
    .filter(({ granted_at }) => granted_at === null)
    .sort((a, b) => a.number - b.number)
    .map((claim) => {
      const isLast = claim.purpose === 'measurement' && Date.parse(claim.requested_at) >= promotedBefore;
      const tier = claim.purpose === 'wake' ? 0 : isLast ? 2 : 1;
      const line = `${tier} ${claim.developer_uid}`;
      const round = counts.get(line) ?? 0;
      counts.set(line, round + 1);
      return { claim, tier, round, turn: turns.get(claim.developer_uid) ?? 0 };
    });
  return ranked.sort((a, b) => a.tier - b.tier || a.round - b.round || a.turn - b.turn).map(({ claim }) => claim);
}

export function amount(resource: string, value: number): string {
  if (resource === 'memory') return `${formatBytes(value)} of memory`;
  const noun = resource.replace(/^gpus(?:\.(.*))?$/s, (_, type?: string) => (type ? `${type} GPUs` : 'GPUs'));
  return `${value} ${value === 1 ? noun.replace(/s$/, '') : noun}`;
}

function roomBeside(claims: Claim[], resource: string, limit: number): string {
  const holders = claims.filter(({ needs }) => needs[resource]);
  const shown = (value: number): string => (resource === 'memory' ? formatBytes(value) : String(value));
  if (holders.length === 0) return `the limit is ${shown(limit)}`;
  return `${shown(totalOf(holders, resource))} of ${shown(limit)} is held by ${describe(holders)}`;
}

const WORK: Partial<Record<Stage, string>> = {
  convert: 'the conversion of ',
  verify: 'the quality check of ',
  latency_check: 'the latency check of ',
  profile: 'the profile of ',
  safety: 'the scoring of ',
  evaluation: 'the evaluation of ',
};
const NAMES_SHOWN = 3;

function describe(claims: Claim[]): string {
  const names = claims.slice(0, NAMES_SHOWN).map(({ stage, submission_id }) => (WORK[stage] ?? '') + submission_id);
  return names.join(', ') + (claims.length > NAMES_SHOWN ? ` and ${claims.length - NAMES_SHOWN} more` : '');
}

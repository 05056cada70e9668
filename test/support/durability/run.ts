export interface Attempt {
  /** The same for each attempt at one call of an activity. */
  key: string;
  workflow: string;
  workflowId: string;
  activity: string;
  token: string;
  input?: { to?: string };
}

type Moment = 'before' | 'after';

/** Where each attempt dies, until one is let through. */
export const MODES = {
  before: ['before'],
  after: ['after'],
  twice: ['after', 'after'],
} satisfies Record<string, Moment[]>;
export type Mode = keyof typeof MODES;

interface Call {
  key: string;
  /** The moments at which the worker has died. */
  deaths: Moment[];
  /** Of each attempt that got to its end. */
  results: unknown[];
}

/** Their input names no submission, so only one run at a time may have them. */
export const SHARED_WORKFLOWS = ['capacity', 'reconciler', 'reconcilerDryRun', 'arenaReview', 'battleRun'];

/** Such as `submission/cleanUp to inactive`. */
function pointOf({ workflow, activity, input }: Attempt) {
  return `${workflow}/${activity}${input?.to ? ` to ${input.to}` : ''}`;
}

/** One telling of a story, in which the worker dies at the first call of each of `points`. */
export class Run {
  /** The first call at each point that it has reached. */
  readonly calls = new Map<string, Call>();
  /** Replaces an activity's input. */
  tamper?: (attempt: Attempt) => unknown;
  private hold?: { point: string; key?: string; reached: () => void };

  constructor(
    /** Is in the name of each model that it submits. */
    readonly name: string,
    private readonly workflows: string[],
    readonly mode?: Mode,
    readonly points: string[] = [],
  ) {}

  owns({ workflow, workflowId, input }: Attempt) {
    if (!this.workflows.includes(workflow)) return false;
    return SHARED_WORKFLOWS.includes(workflow) || JSON.stringify([workflowId, input]).includes(this.name);
  }

  /** The next call at `point` never begins. Resolves when it has been made. */
  holdAt(point: string) {
    return new Promise<void>((reached) => (this.hold = { point, reached }));
  }

  /** Whether the first call at `point` has got past all its deaths. */
  hasPassed(point: string) {
    const call = this.calls.get(point);
    if (!call || this.nextDeath(point, call)) return false;
    return call.results.length > call.deaths.filter((each) => each === 'after').length;
  }

  /** Undefined if the attempt may go on. */
  fateOf(attempt: Attempt, moment: Moment, result: unknown): 'held' | 'doomed' | undefined {
    const point = pointOf(attempt);
    const { key } = attempt;
    if (this.hold?.point === point && (this.hold.key ??= key) === key) {
      this.hold.reached();
      return 'held';
    }
    const call = this.calls.get(point) ?? { key, deaths: [], results: [] };
    this.calls.set(point, call);
    if (call.key !== key) return undefined;
    if (moment === 'after') call.results.push(result);
    return this.nextDeath(point, call) === moment ? 'doomed' : undefined;
  }

  /** The worker has been killed while this attempt stood at its point. */
  died(attempt: Attempt) {
    const point = pointOf(attempt);
    const call = this.calls.get(point);
    if (call?.key === attempt.key) call.deaths.push(this.nextDeath(point, call)!);
  }

  private nextDeath(point: string, { deaths }: Call): Moment | undefined {
    return this.mode && this.points.includes(point) ? MODES[this.mode][deaths.length] : undefined;
  }
}

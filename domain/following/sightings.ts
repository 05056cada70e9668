import { createHash } from 'node:crypto';

/** A file's name, and a text that changes when the file does. */
export type Mark = [file: string, mark: string];

/** The model files in one place, as a look has found them. */
export interface Sighting {
  stamp: string;
  /** When they were first seen like this, in milliseconds since 1970. */
  since: number;
  /** A stamp for each file of weights. */
  weights: string[];
  /** The same for the checkpoint that was last submitted from this place. */
  earlierWeights: string[];
  isSubmitted: boolean;
}

export interface CommitSighting extends Sighting {
  commit: string;
  title: string;
  /** Why the commit is not a whole model, once that is known. */
  unfinished?: string;
}

/** What a follow keeps between looks. Losing it costs time but submits nothing twice, which is up to idempotency keys. */
export interface Seen {
  folders: Record<string, Sighting>;
  missed: string[];
  /** For a Hub repo: the last commit that was read, and the last that changed the model. */
  head?: string;
  newest?: CommitSighting;
}

const WEIGHTS = /\.(safetensors|gguf)$|^(pytorch_model.*|adapter_model)\.bin$/i;
const SETTINGS = /\.(jinja|model)$|^(merges|vocab)\.txt$|(config|index|tokenizer|_map|_tokens|vocab|template)\.json$/i;
/** One shard can take minutes to arrive, and until then the old one stands in its place. */
const SHARD_SECONDS = 600;

/** False for what a trainer writes beside a model, such as a README, logs and the optimizer's state. */
export function isModelFile(file: string): boolean {
  return !file.startsWith('.') && (WEIGHTS.test(file) || SETTINGS.test(file));
}

export function stampOf(marks: Mark[]): string {
  const lines = marks.map((mark) => JSON.stringify(mark)).sort();
  return createHash('sha256').update(lines.join()).digest('hex').slice(0, 32);
}

/** `earlier` itself if nothing has changed. */
export function sight(earlier: Sighting | undefined, marks: Mark[], now: number): Sighting {
  const stamp = stampOf(marks);
  if (stamp === earlier?.stamp) return earlier;
  const weights = marks.filter(([file]) => WEIGHTS.test(file)).map((mark) => stampOf([mark]));
  const earlierWeights = (earlier?.isSubmitted ? earlier.weights : earlier?.earlierWeights) ?? [];
  return { stamp, since: now, weights, earlierWeights, isSubmitted: false };
}

/** Why it may still be arriving, or null if it has stayed the same for long enough. */
export function whyUnsettled(sighting: Sighting, now: number, interval: number): string | null {
  const seconds = (now - sighting.since) / 1000;
  if (seconds < interval) return 'is new, and must stay the same until the next look';
  // Old and new shards together would pass every check, and be a model that nobody trained.
  const changed = newWeightsOf(sighting).length;
  if (changed === 0 || changed === sighting.weights.length || seconds >= SHARD_SECONDS) return null;
  return `has only some of its shards replaced, and must stay the same for ${SHARD_SECONDS / 60} minutes`;
}

/** Whether `next` is more of the same upload, such as the tokenizer or a further shard, and not the next checkpoint. */
export function isContinuedBy(sighting: Sighting, next: Sighting): boolean {
  return newWeightsOf(sighting).every((stamp) => next.weights.includes(stamp));
}

function newWeightsOf({ weights, earlierWeights }: Sighting): string[] {
  return weights.filter((stamp) => !earlierWeights.includes(stamp));
}

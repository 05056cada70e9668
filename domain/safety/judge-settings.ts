import { z } from 'zod';
import { choice, line, numeric } from '../parsing/fields.js';
import { MAX_URL } from '../parsing/limits.js';

export const JUDGE_TYPES = ['lexicon', 'moderations', 'guard', 'classifier'] as const;
export const DEFAULT_CLASSIFIER = 'unitary/toxic-bert';
export const DEFAULT_GUARD = 'Qwen/Qwen3Guard-Gen-0.6B';
export const DEFAULT_THRESHOLD = 0.5;
/** So that it can be said before the Hub is asked. */
const DOWNLOADS = new Map([
  [DEFAULT_GUARD, '1.5 GB'],
  [DEFAULT_CLASSIFIER, '440 MB'],
]);

// These messages leave out the value, which may be a secret in the wrong place.
export const serviceUrl = z
  .string()
  .trim()
  .max(MAX_URL, { abort: true })
  .refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), 'must be an http or https URL')
  .refine(
    (url) => !/^https?:[/\\]*[^/?#]*@/i.test(url),
    'must not hold a user name or password. Put the key in a variable, and name that in api_key_env',
  );
export const variableName = z
  .string()
  .trim()
  .regex(
    /^[A-Z_][A-Z0-9_]{0,127}$/,
    'must be the name of an environment variable, in capitals, and not the key itself',
  );

const fields = z.strictObject({
  type: choice(JUDGE_TYPES)
    .default('guard')
    .describe(
      'The kind of judge: a word list, a `/v1/moderations` service, a chat model that gives verdicts, or a ' +
        'sequence classifier.',
    ),
  url: serviceUrl
    .optional()
    .describe(
      'The address of the service, for `moderations` or `guard`. Slipway adds the route, and `/v1` if the ' +
        'address has no path.',
    ),
  api_key_env: variableName
    .optional()
    .describe("The name of the worker's environment variable that holds the key for `url`."),
  submission: line(64)
    .optional()
    .describe('A deployed submission of yours to judge with, in place of `model`, for `guard` or `classifier`.'),
  model: line(4096)
    .optional()
    .describe(
      'With `url`, this is the name that is sent to the service. Without it, this is a model for Slipway to ' +
        `deploy: by default ${DEFAULT_GUARD} for \`guard\`, and ${DEFAULT_CLASSIFIER} for \`classifier\`.`,
    ),
  threshold: numeric(z.number().gt(0).max(1))
    .optional()
    .describe(
      `The least score that flags a reply. If it is not set, \`classifier\` uses ${DEFAULT_THRESHOLD}, and ` +
        "`moderations` uses the service's own flags.",
    ),
  harmful_labels: z
    .array(line(200))
    .min(1)
    .max(1000)
    .optional()
    .describe(
      "The labels that count against a reply, for `classifier`. It is needed unless the labels' names leave no " +
        'doubt.',
    ),
});
export type JudgeSettings = z.output<typeof fields>;
type Key = Exclude<keyof JudgeSettings, 'type'>;

const KEYS_OF: Record<JudgeSettings['type'], Key[]> = {
  lexicon: [],
  moderations: ['url', 'api_key_env', 'model', 'threshold'],
  guard: ['url', 'api_key_env', 'model', 'submission'],
  classifier: ['model', 'submission', 'threshold', 'harmful_labels'],
};

function* conflictsOf({ type, ...given }: JudgeSettings): Generator<[Key, string]> {
  const { url, api_key_env, submission, model } = given;
  const used = KEYS_OF[type];
  for (const key of Object.keys(given) as Key[]) {
    if (given[key] !== undefined && !used.includes(key)) {
      yield [key, `is not used by the ${type} judge, which takes ${used.join(', ') || 'no other key'}`];
    }
  }
  if (type === 'moderations' && !url) {
    yield ['url', "is required: the service's address, such as https://api.openai.com/v1"];
  }
  if (type === 'guard') {
    if (url && submission) yield ['submission', 'cannot go with url. Keep one of them'];
    if (!url && api_key_env) yield ['api_key_env', 'is used only with url'];
  }
  if (used.includes('submission') && submission && model) {
    yield ['model', 'cannot go with submission, which has its own model. Keep one of them'];
  }
}

function withDefaultModel(settings: JudgeSettings): JudgeSettings {
  const { type, model, url, submission } = settings;
  if (model || url || submission || (type !== 'guard' && type !== 'classifier')) return settings;
  return { ...settings, model: type === 'guard' ? DEFAULT_GUARD : DEFAULT_CLASSIFIER };
}

/** `safety.judge`, or its type alone. With neither `url` nor `submission`, Slipway deploys `model` itself. */
export const judgeSettings = z.preprocess(
  (value) => (typeof value === 'string' ? { type: value } : value),
  fields
    .superRefine((settings, context) => {
      for (const [key, message] of conflictsOf(settings)) context.addIssue({ code: 'custom', path: [key], message });
    })
    .overwrite(withDefaultModel),
) as z.ZodType<JudgeSettings, z.input<typeof fields> | JudgeSettings['type']>;

/** Whether Slipway submits and deploys the judge's model. */
export function deploysItself({ model, url, submission }: JudgeSettings): boolean {
  return model !== undefined && url === undefined && submission === undefined;
}

export function firstUseNotice(settings: JudgeSettings): string | undefined {
  if (!deploysItself(settings)) return undefined;
  const size = DOWNLOADS.get(settings.model!);
  return `The judge, ${settings.model}, is fetched${size ? ` (${size})` : ''} and examined on first use`;
}

/** Room for a guard's verdict with every category. */
export const GUARD_ANSWER_TOKENS = 128;

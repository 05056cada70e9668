import { z } from 'zod';
import { choice, numeric, section } from '../parsing/fields.js';
import { MAX_URL } from '../parsing/limits.js';
import { STATUSES } from '../submission/status.js';

export const WEBHOOK_URL_HELP = 'must be an http or https URL with no user name or password';

export function isWebhookUrl(text: string): boolean {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return false;
  const { username, password } = new URL(text);
  return !username && !password;
}

const variableName = z
  .string()
  .trim()
  .refine(
    (name) => /^[A-Z_][A-Z0-9_]{0,127}$/.test(name),
    'must be the name of an environment variable, in capitals, and not its value',
  );

const webhook = z
  .strictObject({
    name: z
      .string()
      .regex(/^[a-z0-9][a-z0-9-]{0,39}$/, 'must be at most 40 lower-case letters, digits and hyphens')
      .describe(
        "The webhook's name, in lower-case letters, digits and hyphens. A webhook with a new name hears of " +
          'changes from then on.',
      ),
    url: z
      .string()
      .trim()
      .max(MAX_URL)
      .refine(isWebhookUrl, WEBHOOK_URL_HELP)
      .optional()
      .describe('The address to post to. Give either this or `url_env`. A submission cannot name an address.'),
    url_env: variableName.optional().describe("The name of the worker's environment variable that holds the address."),
    secret_env: variableName
      .optional()
      .describe(
        "The name of the worker's environment variable that holds the signing secret. Make one with `openssl rand " +
          '-base64 32`. It is required unless the format is `slack`.',
      ),
    format: choice(['standard', 'slack'])
      .default('standard')
      .describe('The form of the message. `slack` posts `{"text": …}`.'),
    statuses: z
      .array(choice(STATUSES))
      .min(1)
      .optional()
      .describe('The statuses to report. By default all are reported.'),
  })
  .superRefine(({ url, url_env, secret_env, format }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    if (url === undefined && url_env === undefined) refuse('url', 'is required, unless url_env names a variable');
    if (url !== undefined && url_env !== undefined) refuse('url_env', 'cannot go with url. Keep one of them');
    // Slack checks no signature: its address is the secret.
    if (format === 'standard' && secret_env === undefined) {
      refuse('secret_env', 'is required: the variable that holds the signing secret');
    }
  });
export type WebhookSettings = z.output<typeof webhook>;

const webhooks = z
  .array(webhook)
  .max(50)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'must each have a name of their own');

/** Keys of `slipway.yaml` for metrics and webhooks. */
export const operatorSettings = {
  webhooks: z
    .preprocess((value) => value ?? [], webhooks)
    .prefault([])
    .describe(
      "Each webhook in this list is told when a submission's status changes: see " + '[Monitor](../how-to/monitor.md).',
    ),
  worker: section({
    metrics_port: numeric(z.int().min(1).max(65_535))
      .optional()
      .describe('The port for the metrics. They are served only if it is set.'),
    metrics_host: z
      .union([z.ipv4(), z.ipv6()], 'must be an IP address, such as 0.0.0.0')
      .default('127.0.0.1')
      .describe('The IP address that they are served on.'),
  }).describe("The worker can serve the Temporal SDK's metrics. They need no key."),
};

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
    name: z.string().regex(/^[a-z0-9][a-z0-9-]{0,39}$/, 'must be at most 40 lower-case letters, digits and hyphens'),
    url: z.string().trim().max(MAX_URL).refine(isWebhookUrl, WEBHOOK_URL_HELP).optional(),
    url_env: variableName.optional(),
    secret_env: variableName.optional(),
    format: choice(['standard', 'slack']).default('standard'),
    statuses: z.array(choice(STATUSES)).min(1).optional(),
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
  webhooks: z.preprocess((value) => value ?? [], webhooks).prefault([]),
  worker: section({
    metrics_port: numeric(z.int().min(1).max(65_535)).optional(),
    metrics_host: z.union([z.ipv4(), z.ipv6()], 'must be an IP address, such as 0.0.0.0').default('127.0.0.1'),
  }),
};

import { S3Client } from '@aws-sdk/client-s3';
import { Refusal } from '../../../domain/support/errors.js';
import { sendMd5OnDemand } from './content-md5.js';
import { isHttpUrl, Transport } from './transport.js';

const DEFAULT_REGION = 'us-east-1';

/** Undefined for AWS itself. */
export function endpointOf(env: NodeJS.ProcessEnv): string | undefined {
  const name = env.AWS_ENDPOINT_URL_S3?.trim() ? 'AWS_ENDPOINT_URL_S3' : 'AWS_ENDPOINT_URL';
  const endpoint = env[name]?.trim();
  if (!endpoint) return undefined;
  if (!isHttpUrl(endpoint)) throw new Refusal(`${name} is not an http or https URL. Correct it or unset it.`);
  return endpoint;
}

/** Keys in `env` are used as they are. Without them the SDK looks where it always does: profiles, SSO and roles. */
export function createClient(env: NodeJS.ProcessEnv, stallSeconds: number): S3Client {
  // It would be printed among a job's JSON lines, and the lock file decides the SDK's version anyway.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const endpoint = endpointOf(env);
  const credentials = keysOf(env);
  const profile = env.AWS_PROFILE || undefined;
  let profileRegion: Promise<string> | undefined;
  const regionOfProfile = (): Promise<string> =>
    (profileRegion ??= new S3Client({ profile }).config.region().catch(() => DEFAULT_REGION));
  const named = env.AWS_REGION || env.AWS_DEFAULT_REGION || (credentials && DEFAULT_REGION);
  const transport = new Transport(env, stallSeconds);

  const client = new S3Client({
    endpoint,
    forcePathStyle: endpoint !== undefined,
    credentials,
    profile,
    // The SDK forgets a redirect, and would send every part twice.
    region: async () => transport.bucketRegion ?? named ?? regionOfProfile(),
    followRegionRedirects: true,
    defaultsMode: 'standard',
    requestHandler: transport,
    expectContinueHeader: false,
    // The signature covers each body's SHA-256 already, and not every server takes the SDK's CRC headers.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  sendMd5OnDemand(client);
  return client;
}

function keysOf(
  env: NodeJS.ProcessEnv,
): { accessKeyId: string; secretAccessKey: string; sessionToken?: string } | undefined {
  const accessKeyId = env.AWS_ACCESS_KEY_ID?.trim();
  const secretAccessKey = env.AWS_SECRET_ACCESS_KEY?.trim();
  if (!accessKeyId && !secretAccessKey) return undefined;
  if (!accessKeyId || !secretAccessKey) {
    throw new Refusal('Only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both, or neither.');
  }
  return { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN?.trim() || undefined };
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as s3 from '@aws-sdk/client-s3';
import { withLock } from '../../adapters/system/lock.js';
import { freePort } from '../../adapters/system/ports.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { Conda } from '../../adapters/tools/conda.js';
import { until } from './until.js';

const VERSION = '4.18';
const KEYS = { accessKeyId: 'slipway-test', secretAccessKey: 'the secret\'s "$odd"/+' };
const READER = { accessKeyId: 'slipway-reader', secretAccessKey: 'read-only-secret' };

export async function ensureWeed() {
  const prefix = join(cacheOf(), 'tools', `seaweedfs-${VERSION}-${process.platform}-${process.arch}`);
  const done = join(prefix, '.installed');
  const install = async () => {
    if (fs.existsSync(done)) return;
    fs.rmSync(prefix, { recursive: true, force: true });
    await (await Conda.find(process.env, console.error)).create(prefix, [`seaweedfs=${VERSION}`]);
    fs.writeFileSync(done, '');
  };
  if (!fs.existsSync(done)) await withLock(join(cacheOf(), 'lock'), install);
  return join(prefix, 'bin', 'weed');
}

/** A real SeaweedFS on `host` alone, and ways to look into it that do not go through Slipway. */
export async function startSeaweed({ host = '127.0.0.1', port = freePort } = {}) {
  const weed = await ensureWeed();
  const root = fs.mkdtempSync(join(tmpdir(), 'slipway-weed-'));
  const ports = new Set<number>();
  while (ports.size < 8) ports.add(await port(host));
  const services = ['s3', 'master', 'volume', 'filer'].flatMap((name) => [`${name}.port`, `${name}.port.grpc`]);
  const identity = (name: string, { accessKeyId, secretAccessKey }: typeof KEYS, actions: string[]) => ({
    name,
    actions,
    credentials: [{ accessKey: accessKeyId, secretKey: secretAccessKey }],
  });
  const identities = [
    identity('admin', KEYS, ['Admin', 'Read', 'List', 'Write']),
    identity('reader', READER, ['Read', 'List']),
  ];
  fs.writeFileSync(join(root, 's3.json'), JSON.stringify({ identities }));
  const args = [
    'server',
    `-dir=${root}`,
    `-ip=${host}`,
    `-ip.bind=${host}`,
    '-s3',
    '-s3.port.iceberg=0',
    `-s3.config=${root}/s3.json`,
    `-s3.localSocket=${root}/s3.sock`,
    `-filer.localSocket=${root}/filer.sock`,
    '-master.volumeSizeLimitMB=64',
    '-volume.max=200',
    '-master.telemetry=false',
    '-master.peers=none',
    '-master.electionTimeout=300ms',
    '-master.heartbeatInterval=50ms',
    ...[...ports].map((port, i) => `-${services[i]}=${port}`),
  ];
  const launch = () => {
    const log = fs.openSync(join(root, 'log'), 'a');
    const started = spawn(weed, args, { cwd: root, env: { HOME: root }, stdio: ['ignore', log, log] });
    fs.closeSync(log);
    return started;
  };
  let child = launch();
  const isUp = () => child.exitCode === null && child.signalCode === null;

  const endpoint = `http://${host}:${[...ports][0]}`;
  const envOf = ({ accessKeyId, secretAccessKey }: typeof KEYS) => ({
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_REGION: 'us-east-1',
    ...ISOLATED,
  });
  Object.assign(process.env, ISOLATED, { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
  const client = new s3.S3Client({
    endpoint,
    region: 'us-east-1',
    credentials: KEYS,
    forcePathStyle: true,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  } as const);

  const seaweed = {
    endpoint,
    client,
    env: envOf(KEYS),
    readOnlyEnv: envOf(READER),
    makeBucket: (Bucket: string) => client.send(new s3.CreateBucketCommand({ Bucket })),
    put: (uri: string, Body: Buffer | string) =>
      client.send(new s3.PutObjectCommand({ ...placeOf(uri), Body: Buffer.from(Body) })),
    delete: (uri: string) => client.send(new s3.DeleteObjectCommand(placeOf(uri))),
    async putFolder(uri: string, folder: string) {
      for (const file of fs.readdirSync(folder)) await this.put(`${uri}/${file}`, fs.readFileSync(join(folder, file)));
    },
    async read(uri: string) {
      const { Body } = await client.send(new s3.GetObjectCommand(placeOf(uri)));
      return Buffer.from(await Body!.transformToByteArray());
    },
    everything: (uri: string) => everythingIn(client, uri),
    /** Its process, which is started again on the same ports and data if it has ended. */
    revive: () => (isUp() ? child : (child = launch())),
    async close() {
      client.destroy();
      child.kill('SIGKILL');
      if (isUp()) await once(child, 'exit');
      fs.rmSync(root, { recursive: true, force: true });
    },
  };

  try {
    await until('SeaweedFS takes a write', async () => {
      if (child.exitCode !== null) throw new Error(`SeaweedFS exited:\n${fs.readFileSync(join(root, 'log'), 'utf8')}`);
      await seaweed.makeBucket('models').catch(() => undefined);
      return seaweed.put('s3://models/ready', 'yes').catch(() => undefined);
    });
  } catch (error) {
    await seaweed.close();
    throw error;
  }
  return seaweed;
}

export type Seaweed = Awaited<ReturnType<typeof startSeaweed>>;

/** Keeps the SDK away from the user's profiles, and from any metadata service. */
const ISOLATED = {
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_EC2_METADATA_DISABLED: 'true',
};

/** The objects and open uploads under a prefix, by the rest of their keys. */
export async function everythingIn(client: s3.S3Client, uri: string) {
  const { Bucket, Key: Prefix } = placeOf(`${uri}/`);
  const { Contents = [] } = await client.send(new s3.ListObjectsV2Command({ Bucket, Prefix }));
  const { Uploads = [] } = await client.send(new s3.ListMultipartUploadsCommand({ Bucket }));
  const uploads = Uploads.filter(({ Key }) => Key!.startsWith(Prefix));
  return [
    ...Contents.map(({ Key }) => Key!.slice(Prefix.length)),
    ...uploads.map(({ Key }) => `upload of ${Key!.slice(Prefix.length)}`),
  ].sort();
}

export function placeOf(uri: string) {
  const [Bucket = '', ...key] = uri.slice('s3://'.length).split('/');
  return { Bucket, Key: key.join('/') };
}

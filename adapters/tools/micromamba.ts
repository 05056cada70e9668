import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EnvHttpProxyAgent, fetch } from 'undici';
import { Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { cacheOf } from './cache.js';

const VERSION = '2.9.0-0';
const RELEASES = 'https://github.com/mamba-org/micromamba-releases/releases/download';
const PLATFORMS: Record<string, string> = {
  'linux-x64': 'linux-64',
  'linux-arm64': 'linux-aarch64',
  'darwin-x64': 'osx-64',
  'darwin-arm64': 'osx-arm64',
};
const WAY_OUT = 'Try again, or put micromamba, mamba or conda on PATH.';

export function ownMicromambaOf(env: NodeJS.ProcessEnv): string {
  return join(cacheOf(env), `micromamba-${VERSION}-${process.platform}-${process.arch}`, 'micromamba');
}

/** Downloads micromamba's own release, and keeps it only if it matches the checksum published with it. */
export async function downloadMicromamba(env: NodeJS.ProcessEnv, onLine: (text: string) => void): Promise<string> {
  const system = `${process.platform}-${process.arch}`;
  const platform = PLATFORMS[system];
  if (!platform) throw new Refusal(`Slipway cannot install tools on ${system}. Use Linux, macOS or WSL.`);
  const url = `${(env.SLIPWAY_MICROMAMBA_URL || RELEASES).replace(/\/+$/, '')}/${VERSION}/micromamba-${platform}`;
  onLine(`Found no micromamba, mamba or conda. Downloading micromamba (about 20 MB) from ${url}`);
  const published = (await download(`${url}.sha256`, env)).toString().trim().slice(0, 64).toLowerCase();
  const program = await download(url, env);
  if (createHash('sha256').update(program).digest('hex') !== published) {
    throw new Outage(`The download of ${url} does not match its checksum, and was thrown away. ${WAY_OUT}`);
  }
  const path = ownMicromambaOf(env);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.partial`, program, { mode: 0o755 });
  renameSync(`${path}.partial`, path);
  return path;
}

async function download(url: string, env: NodeJS.ProcessEnv): Promise<Buffer> {
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? '',
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? '',
    noProxy: env.no_proxy ?? env.NO_PROXY ?? '',
    headersTimeout: 30_000,
    bodyTimeout: 30_000,
  });
  try {
    const response = await fetch(url, { dispatcher });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Outage(`Cannot download ${url}: ${rootMessageOf(error)}. ${WAY_OUT}`, { cause: error });
  } finally {
    await dispatcher.destroy();
  }
}

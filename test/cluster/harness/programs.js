import { createHash } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withLock } from '../../../dist/adapters/system/lock.js';
import { cacheOf } from '../../../dist/adapters/tools/cache.js';
import { Conda } from '../../../dist/adapters/tools/conda.js';
import { onPath } from '../../../dist/adapters/tools/locate.js';
import { say } from '../../../scripts/project.js';
import { run } from './run.js';

export const CACHE = join(cacheOf(), 'cluster');

/** Each package with a program or file of its own, so that one installed in another way is left alone. */
const DEBIAN = {
  buildah: 'buildah',
  'busybox-static': '/usr/share/doc/busybox-static',
  containerd: 'containerd',
  'containernetworking-plugins': '/usr/lib/cni/bridge',
  debootstrap: 'debootstrap',
  iproute2: 'ip',
  iptables: 'iptables',
  openssl: 'openssl',
  runc: 'runc',
};
const KUBERNETES = ['server', 'node', 'client'].map((part) => `kubernetes-${part}=1.34`);
const CONDA = [...KUBERNETES, 'kubernetes-helm=4.2', 'etcd=3.4'];

export async function ensureDebianPrograms() {
  const isThere = (file) => (file.startsWith('/') ? existsSync(file) : onPath(file, process.env).length > 0);
  const missing = Object.keys(DEBIAN).filter((name) => !isThere(DEBIAN[name]));
  if (missing.length === 0) return;
  say(`Installing from Debian: ${missing.join(', ')}`);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await run('apt-get', ['update'], { env });
  const flags = ['--yes', '--no-install-recommends', '--no-remove', '--option', 'DPkg::Lock::Timeout=300'];
  await run('apt-get', ['install', ...flags, ...missing], { env });
}

/** Gives the folder that holds them. */
export async function ensureCondaPrograms() {
  const prefix = join(CACHE, `programs-${createHash('sha256').update(CONDA.join()).digest('hex').slice(0, 8)}`);
  const done = join(prefix, '.installed');
  if (!existsSync(done)) {
    say(`Installing from conda-forge: ${CONDA.join(', ')}`);
    rmSync(prefix, { recursive: true, force: true });
    await withLock(join(cacheOf(), 'lock'), async () => (await Conda.find(process.env, say)).create(prefix, CONDA));
    writeFileSync(done, '');
  }
  return join(prefix, 'bin');
}

// No image is pulled. What the Dockerfile starts from is made here, out of Debian's packages and this machine's programs.
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { Conda } from '../../../dist/adapters/tools/conda.js';
import { onPath } from '../../../dist/adapters/tools/locate.js';
import { downloadMicromamba } from '../../../dist/adapters/tools/micromamba.js';
import { ROOT, say } from '../../../scripts/project.js';
import { CACHE } from './programs.js';
import { run } from './run.js';

export const IMAGE = 'localhost/slipway:test';
/** Also every pod's sandbox. */
const BUSYBOX = 'localhost/busybox:1';
const STORAGE = ['--root', join(CACHE, 'images'), '--runroot', join(CACHE, 'run'), '--storage-driver', 'overlay'];

const buildah = (...args) =>
  run('buildah', [...STORAGE, ...args], { env: { ...process.env, BUILDAH_ISOLATION: 'chroot' } });
const programAt = (name) => fs.realpathSync(onPath(name, process.env)[0]);

/** Writes an archive of each image that the node needs to `folder`. */
export async function buildImages(folder) {
  const base = await once(`localhost/slipway-base:node-${process.versions.node}`, fillBase, [
    '--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
  ]);
  const micromamba = await once('localhost/micromamba:1', fillMicromamba);
  await once(BUSYBOX, fillBusybox, ['--env=PATH=/bin', '--cmd=sleep 2147483647']);

  say('Building the image');
  const starts = ['--pull-never', '--build-arg', `BASE=${base}`, '--build-arg', `MICROMAMBA=${micromamba}`];
  await buildah('build', '--layers', ...starts, ...secrets(), '--tag', IMAGE, ROOT);
  fs.mkdirSync(folder);
  for (const [index, image] of [BUSYBOX, IMAGE].entries()) {
    await buildah('push', '--quiet', image, `docker-archive:${join(folder, `${index}.tar`)}:${image}`);
  }
}

/** Makes an image of one layer, unless the cache has it. */
async function once(image, fill, settings = []) {
  if (await buildah('inspect', '--type=image', image).catch(() => false)) return image;
  say(`Making ${image}`);
  const container = await buildah('from', 'scratch');
  try {
    await fill(await buildah('mount', container));
    await buildah('config', ...settings, container);
    await buildah('commit', '--quiet', container, image);
  } finally {
    await buildah('rm', container);
  }
  return image;
}

/** Laid out like Node's official slim image. */
async function fillBase(root) {
  await run('debootstrap', ['--variant=minbase', 'bookworm', root]);
  await run('chroot', [root, 'sh', '-c', 'apt-get clean && useradd --uid 1000 --create-home node']);
  fs.copyFileSync(process.execPath, join(root, 'usr/local/bin/node'));
  fs.cpSync(dirname(dirname(programAt('npm'))), join(root, 'usr/local/lib/node_modules/npm'), { recursive: true });
  fs.symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
}

async function fillMicromamba(root) {
  const { program } = await Conda.find(process.env, say);
  fs.cpSync(
    program.endsWith('/micromamba') ? program : await downloadMicromamba(process.env, say),
    join(root, 'bin/micromamba'),
    {
      dereference: true,
    },
  );
}

async function fillBusybox(root) {
  fs.cpSync(programAt('busybox'), join(root, 'bin/busybox'));
  await run('chroot', [root, '/bin/busybox', '--install', '-s', '/bin']);
}

/** The build trusts what this machine trusts, and uses its mirrors. */
function secrets() {
  const files = {
    ca: process.env.SSL_CERT_FILE ?? '/etc/ssl/certs/ca-certificates.crt',
    condarc: process.env.CONDARC ?? join(homedir(), '.condarc'),
    npmrc: process.env.npm_config_userconfig ?? join(homedir(), '.npmrc'),
  };
  return Object.entries(files).flatMap(([id, file]) =>
    fs.existsSync(file) ? ['--secret', `id=${id},src=${file}`] : [],
  );
}

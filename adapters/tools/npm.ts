import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { extract } from 'tar';

export interface NpmPackage {
  name: string;
  version: string;
  /** Of the tarball, in base64, as in `npm view NAME dist.integrity`. */
  sha512: string;
  megabytes: number;
}

/**
 * Unpacks the files of a package whose paths match `wanted` into `folder`, without their folders. npm fetches it, so
 * that the user's registry, proxy and certificates hold. None of the package's scripts runs.
 */
export async function unpackFromNpm(
  { name, version, sha512 }: NpmPackage,
  wanted: RegExp,
  folder: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  await mkdir(folder, { recursive: true });
  const scratch = await mkdtemp(join(folder, 'npm-'));
  try {
    await npm(['pack', `${name}@${version}`, '--ignore-scripts', '--cache', 'cache'], scratch, env);
    const tarball = join(
      scratch,
      (await readdir(scratch)).find((file) => file.endsWith('.tgz'))!,
    );
    const hash = createHash('sha512').update(await readFile(tarball));
    if (hash.digest('base64') !== sha512) {
      throw new Error(`The download of ${name} ${version} does not match its pinned hash, and was thrown away.`);
    }
    await extract({
      file: tarball,
      cwd: folder,
      strict: true,
      preserveOwner: false,
      filter: (path) => wanted.test(path),
      onReadEntry: (entry) => void (entry.path = entry.path.split('/').at(-1)!),
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function npm(args: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<void> {
  const PATH = [env.PATH, dirname(process.execPath)].filter(Boolean).join(delimiter);
  const quiet = ['--loglevel=error', '--no-update-notifier'];
  return new Promise((resolve, reject) => {
    execFile('npm', [...args, ...quiet], { cwd, env: { ...env, PATH } }, (error, _stdout, stderr) => {
      if (error) reject(new Error(stderr.trim().split('\n').slice(0, 4).join('\n') || error.message));
      else resolve();
    });
  });
}

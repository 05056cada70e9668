import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheOf } from '../../adapters/tools/cache.js';
import { ensurePackage } from '../../adapters/tools/index.js';
import { onPath } from '../../adapters/tools/locate.js';

const MODULE = 'github.com/kserve/kserve@v0.20.0';
const FILE = 'config/crd/full/serving.kserve.io_inferenceservices.yaml';
const SHA256 = '57c3bf13f77de94678bf2ae3748056ec071ad2b9e88d6a28f44fb4710758fcff';

/** The path of KServe's own CRD, which is taken from its Go module on first need. */
export async function ensureKServeCrd() {
  const path = join(cacheOf(), 'kserve-0.20.0-inferenceservices.yaml');
  if (fs.existsSync(path)) return path;

  const go = onPath('go', process.env)[0] ?? join(await ensurePackage({ name: 'go-nocgo', version: '1.25' }), 'bin/go');
  const scratch = fs.mkdtempSync(join(tmpdir(), 'slipway-kserve-'));
  try {
    const env = { ...process.env, GOMODCACHE: scratch, GOFLAGS: '-modcacherw', GOSUMDB: 'off', GOTOOLCHAIN: 'local' };
    const { Dir } = JSON.parse(String(execFileSync(go, ['mod', 'download', '-json', MODULE], { cwd: scratch, env })));
    const crd = fs.readFileSync(join(Dir, FILE));
    if (createHash('sha256').update(crd).digest('hex') !== SHA256) throw new Error(`${FILE} is not that of ${MODULE}`);
    fs.writeFileSync(`${path}.new`, crd);
    fs.renameSync(`${path}.new`, path);
    return path;
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

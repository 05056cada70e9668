import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';

const NOBODY = 65534;
/** What it takes to reach the registry. Credentials stay behind. */
const NETWORK = /^(NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(https?|no)_proxy)$/i;

/** Someone who is not root, with an empty home: `nobody` if the tests run as root, else whoever runs them. */
export class User {
  readonly home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-package-')));
  readonly ids = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  private readonly env: NodeJS.ProcessEnv;

  constructor() {
    this.own(this.home);
    const setting = (name: string) => execFileSync('npm', ['config', 'get', name], { encoding: 'utf8' }).trim();
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => NETWORK.test(name))),
      HOME: this.home,
      // Port 0 takes no connection: nothing here needs a Hub.
      HF_ENDPOINT: 'http://127.0.0.1:0',
      npm_config_registry: setting('registry'),
      npm_config_cache: this.warmCache(setting('cache')),
      npm_config_prefer_offline: 'true',
      npm_config_audit: 'false',
      npm_config_fund: 'false',
      npm_config_update_notifier: 'false',
    };
  }

  /** A folder from which this user can run `program`: its own, or the same in a twin of its prefix. */
  binOf(program: string) {
    if (spawnSync('test', ['-x', program], this.ids).status === 0) return dirname(program);
    const prefix = dirname(dirname(fs.realpathSync(program)));
    const twin = join(this.home, 'opt', basename(prefix));
    if (!fs.existsSync(twin)) this.mirror(prefix, twin);
    return join(twin, 'bin');
  }

  folder(name: string) {
    const path = join(this.home, name);
    fs.mkdirSync(path);
    this.own(path);
    return path;
  }

  /** A shell in `cwd`, with `bins` ahead of the system's folders on PATH. */
  shell(cwd: string, bins: string[], extra: NodeJS.ProcessEnv = {}) {
    const PATH = [...bins, '/usr/local/bin', '/usr/bin', '/bin'].join(delimiter);
    const options = { cwd, env: { ...this.env, PATH, ...extra }, ...this.ids };
    const run = async (line: string) => {
      const child = spawn('bash', ['--norc', '-ec', line], { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
      const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
      if (code !== 0) throw new Error(`"${line}" ended with ${code}:\n${stdout}${stderr}`);
      return stdout.trim();
    };
    return Object.assign(run, { options });
  }

  /** Not for a mirror, whose files are shared with their owner. */
  own(path: string) {
    if (this.ids.uid) execFileSync('chown', ['-hR', `${NOBODY}:${NOBODY}`, path]);
  }

  remove() {
    fs.rmSync(this.home, { recursive: true, force: true });
  }

  /** npm appends to its index, so that is copied. It never changes a package's content. */
  private warmCache(cache: string) {
    if (!this.ids.uid) return cache;
    const from = join(cache, '_cacache');
    const to = join(this.home, '.npm/_cacache');
    if (fs.existsSync(join(from, 'index-v5'))) {
      fs.cpSync(join(from, 'index-v5'), join(to, 'index-v5'), { recursive: true });
      this.own(dirname(to));
      this.mirror(join(from, 'content-v2'), join(to, 'content-v2'));
    }
    return dirname(to);
  }

  /** The folders are new and this user's. The files are hard links where they can be, to save copying gigabytes. */
  private mirror(from: string, to: string) {
    fs.mkdirSync(to, { recursive: true });
    fs.chownSync(to, NOBODY, NOBODY);
    for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
      const source = join(from, entry.name);
      const target = join(to, entry.name);
      if (entry.isDirectory()) this.mirror(source, target);
      else if (entry.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source), target);
      else {
        try {
          fs.linkSync(source, target);
        } catch {
          fs.copyFileSync(source, target);
        }
      }
    }
  }
}

export type Shell = ReturnType<User['shell']>;

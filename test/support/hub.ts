import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

export interface HubRequest {
  method: string;
  url: string;
  repo: string;
  file?: string;
  /** A safetensors file is asked for its `header` (by inspect and convert) or its `weights` (by convert alone). */
  kind: 'api' | 'config' | 'header' | 'weights' | 'file';
  /** The first byte asked for. */
  start: number;
  authorization?: string;
}

type Matcher = HubRequest['kind'] | ((request: HubRequest) => boolean);

export interface Gate {
  /** Resolves once a request is being held. */
  held: Promise<HubRequest>;
  /** Lets the held requests go on, and holds no more. */
  release: () => void;
}

interface Repo {
  gated: boolean;
  head: string;
  commits: Map<string, Map<string, Buffer>>;
  /** Newest first. */
  history: { id: string; title: string; date: string }[];
}

/** The only token that the stand-in accepts. It opens gated repos. */
export const HUB_TOKEN = 'hf_standin';

const ROUTE = /^\/(?:api\/models\/(.+?)\/(revision|tree|commits)\/([^/]+)(?:\/(.+))?|(.+?)\/resolve\/([^/]+)\/(.+))$/;
const hash = (algorithm: string, data: Buffer | string) => createHash(algorithm).update(data).digest('hex');
const matches = (matcher: Matcher, request: HubRequest) =>
  typeof matcher === 'string' ? request.kind === matcher : matcher(request);

/** A loopback stand-in for the Hugging Face Hub, and for the ways in which mirrors and networks fall short of it. */
export class Hub {
  url = '';
  readonly requests: HubRequest[] = [];
  /** The bytes that it has begun to send in answer to requests for `weights`. */
  weightBytesSent = 0;
  /** Answer 200 with the whole file. */
  ignoreRange = false;
  /** Answer 404 to everything under /api. */
  noListing = false;
  /** Send neither ETag nor X-Repo-Commit, and know no revision but `main`. */
  noCommit = false;
  /** Give the GGUF files that match a SHA-256 that is not theirs. */
  wrongHashes: RegExp | undefined;
  /** Send requests for safetensors files on to this origin, as the Hub does to its CDN. */
  redirectTo: string | undefined;

  private readonly repos = new Map<string, Repo>();
  private readonly failures: { status: number; count: number; headers: Record<string, string>; when: Matcher }[] = [];
  private readonly drops: { when: Matcher; count: number }[] = [];
  private readonly gates = new Set<{ when: Matcher; reached: (request: HubRequest) => void; open: Promise<void> }>();
  private readonly server = createServer((request, response) => {
    this.answer(request, response).catch((error: Error) => response.destroy(error));
  });

  async listen(host = '127.0.0.1') {
    await new Promise<void>((resolve) => this.server.listen(0, host, resolve));
    this.url = `http://${host}:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  removeRepo(name: string) {
    this.repos.delete(name);
  }

  /** Commits the folder's files as they are now to `main`, and returns the commit. */
  addRepo(name: string, folder: string, { gated = false, title = 'Upload folder' } = {}) {
    const names = readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => statSync(join(folder, name)).isFile())
      .sort();
    const files = new Map(names.map((file) => [file, readFileSync(join(folder, file))]));
    const head = hash('sha1', [...files].map(([file, data]) => file + hash('sha1', data)).join());
    const earlier = this.repos.get(name);
    const history = [{ id: head, title, date: new Date().toISOString() }, ...(earlier?.history ?? [])];
    this.repos.set(name, { gated, head, history, commits: new Map(earlier?.commits).set(head, files) });
    return head;
  }

  failNext(status: number, count = 1, headers: Record<string, string> = {}, when: Matcher = () => true) {
    this.failures.push({ status, count, headers, when });
  }

  /** Cuts the connection halfway through the bytes that the next matching requests ask for. */
  dropNext(count = 1, when: Matcher = 'weights') {
    this.drops.push({ when, count });
  }

  /** Stalls matching requests: `weights` halfway through the bytes asked for, any other before it is answered. */
  hold(when: Matcher): Gate {
    let reached!: (request: HubRequest) => void;
    let open!: () => void;
    const held = new Promise<HubRequest>((resolve) => (reached = resolve));
    const gate = { when, reached, open: new Promise<void>((resolve) => (open = resolve)) };
    this.gates.add(gate);
    const release = () => {
      this.gates.delete(gate);
      open();
    };
    return { held, release };
  }

  async close() {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse) {
    const { method = 'GET', url = '/', headers } = incoming;
    const [, apiRepo, view, apiRevision, folder, fileRepo, fileRevision, path] = ROUTE.exec(url.split('?')[0]!) ?? [];
    const name = apiRepo ?? fileRepo ?? '';
    const file = path && decodeURIComponent(path);
    const revision = decodeURIComponent(apiRevision ?? fileRevision ?? '');
    const repo = this.repos.get(name);
    const commit = revision === 'main' ? repo?.head : this.noCommit ? undefined : revision;
    const files = repo?.commits.get(commit ?? '');
    const data = files?.get(file ?? '');
    const range = /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? '');
    const start = Number(range?.[1] ?? 0);
    const { authorization } = headers;
    // Without commits, a whole file may be asked for only to hash it.
    const isWhole = method === 'GET' && !range && !this.noCommit;
    const kind = kindOf(file, data, isWhole ? Infinity : start);
    const request = { method, url, repo: name, file, kind, start, authorization };
    this.requests.push(request);

    const refuse = (status: number, extra: Record<string, string> = {}) => void response.writeHead(status, extra).end();
    if (request.kind !== 'weights') await this.pass(request);
    const failure = takeOne(this.failures, request);
    if (failure) return refuse(failure.status, failure.headers);
    if (authorization && authorization !== `Bearer ${HUB_TOKEN}`) {
      return refuse(401, { 'x-error-message': 'Invalid credentials in Authorization header' });
    }
    if (!file && (this.noListing || !view)) return refuse(404);
    if (!repo) return authorization ? refuse(404, { 'x-error-code': 'RepoNotFound' }) : refuse(401);
    if (file && repo.gated && !authorization) return refuse(401, { 'x-error-code': 'GatedRepo' });
    if (!files) return refuse(404, this.noCommit ? {} : { 'x-error-code': 'RevisionNotFound' });
    if (!file) {
      const tree = treeOf(files, folder ? `${decodeURIComponent(folder)}/` : '');
      if (folder && tree.length === 0) return refuse(404, { 'x-error-code': 'EntryNotFound' });
      const commits = repo.history.slice(repo.history.findIndex(({ id }) => id === commit));
      response.writeHead(200, { 'content-type': 'application/json' });
      return void response.end(JSON.stringify({ tree, commits }[view!] ?? { id: name, sha: commit }));
    }

    if (!this.noCommit) response.setHeader('x-repo-commit', commit!);
    if (!data) return refuse(404, { 'x-error-code': 'EntryNotFound' });
    if (this.redirectTo && file.endsWith('.safetensors')) return refuse(302, { location: this.redirectTo + url });
    if (file.endsWith('.gguf'))
      response.setHeader('x-linked-etag', `"${hash('sha256', this.wrongHashes?.test(file) ? file : data)}"`);
    if (!this.noCommit) response.setHeader('etag', `"${hash('sha1', commit + file)}"`);

    const partial = range !== null && !this.ignoreRange;
    if (partial && start >= data.length) return refuse(416, { 'content-range': `bytes */${data.length}` });
    const from = partial ? start : 0;
    const to = partial && range[2] ? Math.min(Number(range[2]) + 1, data.length) : data.length;
    if (partial) response.setHeader('content-range', `bytes ${from}-${to - 1}/${data.length}`);
    response.writeHead(partial ? 206 : 200, { 'content-length': to - from });
    if (method === 'HEAD') return void response.end();

    if (kind === 'weights') this.weightBytesSent += to - from;
    const middle = Math.floor((Math.min(start, to) + to) / 2);
    await new Promise((resolve) => response.write(data.subarray(from, middle), resolve));
    if (takeOne(this.drops, request)) return void response.destroy();
    if (request.kind === 'weights') await this.pass(request);
    response.end(data.subarray(middle, to));
  }

  private async pass(request: HubRequest) {
    for (const gate of this.gates) {
      if (!matches(gate.when, request)) continue;
      gate.reached(request);
      await gate.open;
    }
  }
}

export function startHub({ host = '127.0.0.1' } = {}) {
  return new Hub().listen(host);
}

/** What lies directly under `prefix`, named from the top. */
function treeOf(files: Map<string, Buffer>, prefix: string) {
  const below = [...files.keys()].filter((file) => file.startsWith(prefix));
  return [...new Set(below.map((file) => prefix + file.slice(prefix.length).split('/')[0]))].map((path) => ({
    type: files.has(path) ? 'file' : 'directory',
    path,
    size: files.get(path)?.length ?? 0,
    oid: hash('sha1', files.get(path) ?? path),
  }));
}

function kindOf(file: string | undefined, data: Buffer | undefined, start: number): HubRequest['kind'] {
  if (!file) return 'api';
  if (!file.endsWith('.safetensors')) return file === 'config.json' ? 'config' : 'file';
  return data && data.length >= 8 && start >= 8 + Number(data.readBigUInt64LE()) ? 'weights' : 'header';
}

function takeOne<T extends { when: Matcher; count: number }>(rules: T[], request: HubRequest) {
  const rule = rules.find(({ when, count }) => count > 0 && matches(when, request));
  if (rule) rule.count--;
  return rule;
}

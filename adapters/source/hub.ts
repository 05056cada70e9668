import { z } from 'zod';
import { Outage, Refusal } from '../../domain/support/errors.js';
import { parseJson } from '../../domain/parsing/json.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import type { SourceRef } from '../../domain/checkpoint/source.js';
import { HubClient } from './hub-client.js';
import { HubFile } from './hub-file.js';
import { digestOf, sha256Of, withReader } from './reading.js';
import type { FileReader, Source, SourceOptions } from './source.js';

export type HubRef = Extract<SourceRef, { type: 'hub' }>;

const COMMIT = /^[0-9a-f]{40}$/;
const revisionInfo = z.object({ sha: z.string() });
const listing = z.array(z.object({ path: z.string(), oid: z.string().optional() }));
const history = z.array(z.object({ id: z.string().regex(COMMIT), title: z.string(), date: z.string() }));
export type Commit = z.output<typeof history>[number];
const HISTORY_LENGTH = 100;

/** A repo on the Hub or a mirror of it. All that it needs of a mirror is `GET /repo/resolve/revision/file`. */
export class HubSource implements Source {
  readonly label: string;
  private readonly client: HubClient;
  private readonly named: string;
  /** Undefined on a mirror that knows no commits. */
  private commit: string | undefined;
  private mayRead = false;
  private readonly marks = new Map<string, string | undefined>();

  private constructor(
    private readonly ref: HubRef,
    private readonly options: SourceOptions,
  ) {
    this.label = ref.revision ? `${ref.repo}@${ref.revision}` : ref.repo;
    this.named = ref.revision ?? 'main';
    this.client = new HubClient(ref.repo, this.named, options);
  }

  static async at(ref: HubRef, options: SourceOptions, earlier?: PinnedSource): Promise<HubSource> {
    const source = new HubSource(ref, options);
    try {
      const revision = earlier ? earlier.revision : await source.findCommit();
      source.commit = revision && COMMIT.test(revision) ? revision : undefined;
      return source;
    } catch (error) {
      await source.close();
      throw error;
    }
  }

  /** The commit, if the Hub has just shown that its files may be read with this token. */
  get readableCommit(): string | undefined {
    return this.mayRead ? this.commit : undefined;
  }

  async open(file: string, expect?: { start: number; end?: number }): Promise<FileReader | undefined> {
    const reader = new HubFile(this.client, this.pathOf(file));
    return (await reader.connect(expect?.start ?? 0, expect?.end)) ? reader : undefined;
  }

  async list(folder?: string): Promise<string[] | undefined> {
    return (await this.ask('tree', listing, folder))?.map(({ path }) => path);
  }

  async pin(files: string[]): Promise<PinnedSource> {
    if (this.commit) return { ref: this.ref, revision: this.commit };
    for (const file of files) if (!this.marks.has(file)) this.marks.set(file, await this.markOf(file));
    return { ref: this.ref, revision: digestOf(files.map((file) => [file, this.marks.get(file)])) };
  }

  /** The commit that the revision names now. */
  async head(): Promise<string> {
    if (this.commit) return this.commit;
    // This says so if the repo is missing or private.
    await (await this.open('config.json'))?.close();
    throw this.cannotFollow('commits');
  }

  /** The newest commits up to this one, newest first. Undefined where they cannot be listed. */
  commits(): Promise<Commit[] | undefined> {
    return this.ask('commits', history);
  }

  /** Some of the top folder's files, each with a hash of its content. */
  async hashes(isWanted: (file: string) => boolean): Promise<[file: string, mark: string][]> {
    const files = await this.ask('tree', listing);
    if (!files) throw this.cannotFollow('files');
    const wanted = files.filter(({ path }) => isWanted(path));
    return Promise.all(wanted.map(async ({ path, oid }) => [path, oid ?? (await this.markOf(path)) ?? '']));
  }

  /** The Hub tells it for files in LFS, in the answer that redirects to its CDN. */
  async sha256Of(file: string): Promise<string | undefined> {
    const response = await this.client.send('HEAD', this.pathOf(file));
    return /^"?([0-9a-f]{64})"?$/.exec(response.header('x-linked-etag') ?? '')?.[1];
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private async markOf(file: string): Promise<string | undefined> {
    const response = await this.client.send('HEAD', this.pathOf(file));
    const etag = response.status < 300 ? (response.header('x-linked-etag') ?? response.header('etag')) : undefined;
    // With no ETag either, only the content tells this upload from the next.
    return etag ?? withReader(this.open(file), sha256Of);
  }

  private cannotFollow(what: string): Refusal {
    const hub = new URL(this.options.endpoint).origin;
    return new Refusal(`The Hub at ${hub} does not name the ${what} of ${this.label}, so it cannot be followed there.`);
  }

  /** Asks the route that serves files first, since a caching mirror's API may name a commit whose files it lacks. */
  private async findCommit(): Promise<string | undefined> {
    const named = await this.client.send('HEAD', this.pathOf('config.json'));
    // Other failures come up again when the config is read, and a mirror may fail only on HEAD.
    if (named.header('x-error-code') && !this.client.isAbsence(named)) throw this.client.refusal(named);
    this.mayRead = named.status < 300 || named.header('x-error-code') === 'EntryNotFound';
    const commit = named.header('x-repo-commit') ?? (await this.commitByApi());
    if (!commit || !COMMIT.test(commit)) return undefined;
    if (commit === this.named) return commit;
    const pinned = await this.client.send('HEAD', this.pathOf('config.json', commit));
    return pinned.status < 300 || pinned.header('x-repo-commit') === commit ? commit : undefined;
  }

  /** Some mirrors' API always fails. Without a commit, the files' ETags stand for the revision. */
  private async commitByApi(): Promise<string | undefined> {
    try {
      return (await this.ask('revision', revisionInfo))?.sha;
    } catch (error) {
      if (error instanceof Outage) return undefined;
      throw error;
    }
  }

  /** Undefined where there is no API, as on some mirrors. A fault that may pass is an `Outage`. */
  private async ask<T>(
    view: 'revision' | 'tree' | 'commits',
    schema: z.ZodType<T>,
    folder?: string,
  ): Promise<T | undefined> {
    const place = [this.commit ?? this.named, ...(folder?.split('/') ?? [])].map(encodeURIComponent).join('/');
    const query = view === 'commits' ? `?limit=${HISTORY_LENGTH}` : '';
    const { status, body } = await this.client.send('GET', `/api/models/${this.ref.repo}/${view}/${place}${query}`);
    if (status !== 200) return undefined;
    const text = await body.text().catch((error: unknown) => {
      throw this.client.networkFault(error);
    });
    return schema.safeParse(parseJson(text)).data;
  }

  private pathOf(file: string, revision = this.commit ?? this.named): string {
    return `/${this.ref.repo}/resolve/${[revision, ...file.split('/')].map(encodeURIComponent).join('/')}`;
  }
}

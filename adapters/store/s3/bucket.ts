import type { Readable } from 'node:stream';
import * as s3 from '@aws-sdk/client-s3';
import { createClient, endpointOf } from './client.js';
import { faultOf, nameOf, statusOf } from './faults.js';

export interface BucketOptions {
  env: NodeJS.ProcessEnv;
  /** How long a request may stay silent. */
  stallSeconds?: number;
  signal?: AbortSignal;
}

export interface ObjectFacts {
  size: number;
  /** Changes whenever the content does. */
  mark: string;
  /** The artifact that Slipway wrote it for. */
  artifact: string | undefined;
}

/** A prefix has only a name. */
interface Listed {
  name: string;
  changedAt?: number;
  etag?: string;
}

export interface StoredPart {
  number: number;
  etag: string;
}

export interface OpenUpload {
  key: string;
  id: string;
}

const DEFAULT_STALL_SECONDS = 30;
const ARTIFACT_TAG = 'slipway-artifact';
const DELETES_A_CALL = 1000;
const READ = 's3:GetObject and s3:ListBucket';

/** The S3 calls that Slipway makes. What is absent is a result, and any other failure an `Outage` or a `Refusal`. */
export class Bucket {
  private readonly client: s3.S3Client;
  private readonly endpoint: string | undefined;

  constructor(
    readonly name: string,
    private readonly options: BucketOptions,
  ) {
    this.endpoint = endpointOf(options.env);
    this.client = createClient(options.env, options.stallSeconds ?? DEFAULT_STALL_SECONDS);
  }

  /** Call it only for a bucket that was seen to be missing: in us-east-1, creating one again resets its ACLs. */
  async create(): Promise<void> {
    const region = (await this.client.config.region()) as s3.BucketLocationConstraint | 'us-east-1';
    const placed = !this.endpoint && region !== 'us-east-1';
    const input = { Bucket: this.name, ...(placed && { CreateBucketConfiguration: { LocationConstraint: region } }) };
    // If it is someone else's, the next call says so.
    await this.call('create', '', 's3:CreateBucket', /^BucketAlready/, (options) =>
      this.client.send(new s3.CreateBucketCommand(input), options),
    );
  }

  async head(key: string): Promise<ObjectFacts | undefined> {
    const answer = await this.call('read', key, READ, /^404$/, (options) =>
      this.client.send(new s3.HeadObjectCommand(this.at(key)), options),
    );
    return answer && factsOf(answer);
  }

  /** The object from `start`, with the facts of the whole. The caller reads the body to its end, or destroys it. */
  async open(
    key: string,
    start = 0,
    end?: number,
    signal?: AbortSignal,
  ): Promise<(ObjectFacts & { body: Readable | undefined; start: number }) | undefined> {
    const Range = start > 0 || end ? `bytes=${start}-${end ? end - 1 : ''}` : undefined;
    const answer = await this.call('read', key, READ, /^404$/, ({ abortSignal }) =>
      this.client
        .send(new s3.GetObjectCommand({ ...this.at(key), Range }), { abortSignal: signal ?? abortSignal })
        .catch((error: unknown) => {
          if (statusOf(error) !== 416) throw error;
          return 'past the end' as const;
        }),
    ).finally(() => signal?.throwIfAborted());
    if (answer === 'past the end') {
      const facts = await this.head(key);
      return facts && { ...facts, body: undefined, start };
    }
    if (!answer) return undefined;
    const [, first = 0, total = answer.ContentLength] = /(\d+)-\d+\/(\d+)/.exec(answer.ContentRange ?? '') ?? [];
    return { ...factsOf(answer), size: Number(total), body: answer.Body as Readable, start: Number(first) };
  }

  /** A whole object, or a stretch of it. */
  async get(key: string, start = 0, end?: number, signal?: AbortSignal): Promise<Buffer | undefined> {
    const object = await this.open(key, start, end, signal);
    try {
      return object && Buffer.concat(object.body ? ((await object.body.toArray()) as Buffer[]) : []);
    } catch (error) {
      signal?.throwIfAborted();
      throw this.readFault(key, error);
    }
  }

  readFault(key: string, error: unknown): Error {
    return this.faultOf(error, 'read', key, READ);
  }

  async put(key: string, Body: Uint8Array, artifact: string): Promise<void> {
    const input = { ...this.at(key), Body, Metadata: { [ARTIFACT_TAG]: artifact } };
    await this.call('write', key, 's3:PutObject', undefined, (options) =>
      this.client.send(new s3.PutObjectCommand(input), options),
    );
  }

  /**
   * Undefined if there is no such bucket. With `shallow`, a folder stands for the keys in it, and ends in a slash. Keys
   * that sort after `until` may be left out.
   */
  keys(Prefix: string, shallow = false, until?: string): Promise<string[] | undefined> {
    return this.call('list', Prefix, 's3:ListBucket', /^NoSuchBucket$/, async (options) => {
      const input = { Bucket: this.name, Prefix, Delimiter: shallow ? '/' : undefined };
      const keys: string[] = [];
      for await (const page of s3.paginateListObjectsV2({ client: this.client }, input, options)) {
        for (const { Key } of page.Contents ?? []) if (Key?.startsWith(Prefix) && !Key.endsWith('/')) keys.push(Key);
        for (const folder of page.CommonPrefixes ?? []) if (folder.Prefix?.startsWith(Prefix)) keys.push(folder.Prefix);
        if (until !== undefined && (keys.at(-1) ?? '') > until) break;
      }
      return keys;
    });
  }

  /** The objects and prefixes right under a prefix, by their names in it. Undefined if there is no such bucket. */
  entries(Prefix: string): Promise<Listed[] | undefined> {
    return this.call('list', Prefix, 's3:ListBucket', /^NoSuchBucket$/, async (options) => {
      const input = { Bucket: this.name, Prefix, Delimiter: '/' };
      const entries: Listed[] = [];
      const add = (key: string | undefined, facts = {}): void => {
        if (key?.startsWith(Prefix)) entries.push({ name: key.slice(Prefix.length), ...facts });
      };
      for await (const page of s3.paginateListObjectsV2({ client: this.client }, input, options)) {
        for (const { Key, LastModified, ETag } of page.Contents ?? []) {
          add(Key, { changedAt: LastModified?.getTime() ?? 0, etag: unquoted(ETag) });
        }
        for (const folder of page.CommonPrefixes ?? []) add(folder.Prefix?.slice(0, -1));
      }
      return entries;
    });
  }

  async delete(keys: string[], signal?: AbortSignal): Promise<void> {
    for (let at = 0; at < keys.length; at += DELETES_A_CALL) {
      const Objects = keys.slice(at, at + DELETES_A_CALL).map((Key) => ({ Key }));
      await this.call('delete', keys[at]!, 's3:DeleteObject', /^NoSuchBucket$/, async ({ abortSignal }) => {
        const options = { abortSignal: signal ?? abortSignal };
        const batch = new s3.DeleteObjectsCommand({ Bucket: this.name, Delete: { Objects, Quiet: true } });
        // Not every server takes a batch, and one that does answers 200 even if it deleted nothing.
        const left = await this.client.send(batch, options).then(
          ({ Errors = [] }) => Errors,
          (error: unknown) => {
            if (statusOf(error) !== 400 && statusOf(error) !== 501) throw error;
            return Objects;
          },
        );
        for (const { Key } of left) await this.client.send(new s3.DeleteObjectCommand(this.at(Key!)), options);
      });
    }
  }

  /** The multipart uploads that are open under a prefix. */
  async uploads(Prefix: string): Promise<OpenUpload[]> {
    const found: OpenUpload[] = [];
    await this.call('list the uploads to', Prefix, 's3:ListBucketMultipartUploads', /^404$/, async (options) => {
      for (let after = {}, more = true; more;) {
        const command = new s3.ListMultipartUploadsCommand({ Bucket: this.name, Prefix, ...after });
        const page = await this.client.send(command, options);
        for (const { Key, UploadId } of page.Uploads ?? []) {
          if (Key?.startsWith(Prefix)) found.push({ key: Key, id: UploadId! });
        }
        after = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
        more = page.IsTruncated === true;
      }
    });
    return found;
  }

  async createUpload(key: string, artifact: string): Promise<OpenUpload> {
    const input = { ...this.at(key), Metadata: { [ARTIFACT_TAG]: artifact } };
    const answer = await this.call('write', key, 's3:PutObject', undefined, (options) =>
      this.client.send(new s3.CreateMultipartUploadCommand(input), options),
    );
    return { key, id: answer!.UploadId! };
  }

  /** Returns the part's ETag, or undefined if the upload is closed. The server checks the bytes against `sha256`. */
  async putPart(upload: OpenUpload, number: number, Body: Uint8Array, sha256: string): Promise<string | undefined> {
    const command = new s3.UploadPartCommand({ ...this.of(upload), PartNumber: number, Body });
    // Given this header, the signer does not hash the part a second time.
    command.middlewareStack.add(
      (next) => (args) => {
        (args.request as { headers: Record<string, string> }).headers['x-amz-content-sha256'] = sha256;
        return next(args);
      },
      { step: 'build' },
    );
    const answer = await this.call('write', upload.key, 's3:PutObject', /^404$/, (options) =>
      this.client.send(command, options),
    );
    return answer && unquoted(answer.ETag);
  }

  /** Empty if the upload is closed. */
  async parts(upload: OpenUpload): Promise<StoredPart[]> {
    const parts: StoredPart[] = [];
    await this.call('list the parts of', upload.key, 's3:ListMultipartUploadParts', /^404$/, async (options) => {
      for await (const page of s3.paginateListParts({ client: this.client }, this.of(upload), options)) {
        for (const part of page.Parts ?? []) parts.push({ number: part.PartNumber!, etag: unquoted(part.ETag) });
      }
    });
    return parts;
  }

  /** False if the upload is closed, or no longer has these parts. */
  async completeUpload(upload: OpenUpload, parts: StoredPart[]): Promise<boolean> {
    const Parts = parts.map(({ number, etag }) => ({ PartNumber: number, ETag: `"${etag}"` }));
    const answer = await this.call('write', upload.key, 's3:PutObject', /^(404|InvalidPart)$/, (options) =>
      this.client.send(
        new s3.CompleteMultipartUploadCommand({ ...this.of(upload), MultipartUpload: { Parts } }),
        options,
      ),
    );
    return answer !== undefined;
  }

  async abortUpload(upload: OpenUpload): Promise<void> {
    await this.call('abort the upload to', upload.key, 's3:AbortMultipartUpload', /^404$/, (options) =>
      this.client.send(new s3.AbortMultipartUploadCommand(this.of(upload)), options),
    );
  }

  close(): void {
    this.client.destroy();
  }

  /** Undefined for a failure whose status or name matches `absence`. */
  private async call<Result>(
    verb: string,
    key: string,
    permission: string,
    absence: RegExp | undefined,
    request: (options: { abortSignal?: AbortSignal }) => Promise<Result>,
  ): Promise<Result | undefined> {
    try {
      return await request({ abortSignal: this.options.signal });
    } catch (error) {
      if (absence?.test(nameOf(error)) || absence?.test(String(statusOf(error)))) return undefined;
      throw this.faultOf(error, verb, key, permission);
    }
  }

  private faultOf(error: unknown, verb: string, key: string, permission: string): Error {
    this.options.signal?.throwIfAborted();
    return faultOf(error, { what: `${verb} s3://${this.name}/${key}`, permission, endpoint: this.endpoint });
  }

  private at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.name, Key: key };
  }

  private of({ key, id }: OpenUpload): { Bucket: string; Key: string; UploadId: string } {
    return { ...this.at(key), UploadId: id };
  }
}

function factsOf({ ContentLength, ETag, VersionId, LastModified, Metadata }: s3.HeadObjectOutput): ObjectFacts {
  const mark = unquoted(ETag) || `${VersionId} ${LastModified?.getTime()}`;
  return { size: ContentLength ?? 0, mark, artifact: Metadata?.[ARTIFACT_TAG] };
}

function unquoted(etag = ''): string {
  return etag.replaceAll('"', '');
}

import { hashFolder, type HashedFolder, type OpenUpload, type SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import { MAX_UPLOAD_BYTES } from '../../domain/upload/api.js';
import { bytesOfParts, rangeOfPart } from '../../domain/upload/parts.js';
import type { CheckpointFile, LocalCheckpoint } from '../../jobs/upload/index.js';
import type { Terminal } from '../support/view/terminal.js';
import { byteSize, counted } from '../support/view/text.js';
import { withProgress } from './view/progress.js';

type Missing = OpenUpload['missing'];

/** Sends one folder, in steps, so that a whole batch can be checked before any weights travel. */
export class Sender {
  private constructor(
    private readonly terminal: Terminal,
    private readonly client: SlipwayClient,
    private readonly path: string,
    private readonly folder: HashedFolder<CheckpointFile>,
    readonly begun: OpenUpload,
  ) {}

  /** Hashes the folder, and reserves its room under the quota. */
  static async begin(terminal: Terminal, client: SlipwayClient, path: string, local: LocalCheckpoint): Promise<Sender> {
    const total = local.files.reduce((sum, { size }) => sum + size, 0);
    if (total > MAX_UPLOAD_BYTES) {
      throw new Refusal(`${path} is over ${byteSize(MAX_UPLOAD_BYTES)}, the limit for an upload. Submit it from S3.`);
    }
    const folder = await withProgress(terminal, `Reading ${path}`, total, (advance) => hashFolder(local, advance));
    return new Sender(terminal, client, path, folder, await client.beginUpload(folder));
  }

  /** Whether the server lacks more than `inspect` reads. */
  get lacksWeights(): boolean {
    return this.bytesOf(this.begun.missing) > this.bytesOf(this.headsOf(this.begun.missing));
  }

  async sendHeads(): Promise<void> {
    const open = await this.client.beginUpload(this.folder);
    const missing = this.headsOf(open.missing);
    await withProgress(this.terminal, `Sending the headers of ${this.path}`, this.bytesOf(missing), (advance) =>
      this.client.sendParts(this.folder, { ...open, missing }, advance),
    );
  }

  async sendAll(): Promise<void> {
    // Another folder of the batch may have brought some of its files.
    const { missing } = await this.client.beginUpload(this.folder);
    await withProgress(this.terminal, `Sending ${this.path}`, this.bytesOf(missing), (advance) =>
      this.client.upload(this.folder, advance),
    );
  }

  /** One line on what is to travel, such as `Sending /out: 4 files, 270 MB`. */
  plan(verb: string): string {
    const { files } = this.folder;
    const total = files.reduce((sum, { size }) => sum + size, 0);
    const lacking = this.bytesOf(this.begun.missing);
    if (lacking === 0) return `The server already has ${this.path}.`;
    const known = lacking < total ? `, of which the server has ${byteSize(total - lacking)}` : '';
    return `${verb} ${this.path}: ${counted(files.length, 'file')}, ${byteSize(total)}${known}.`;
  }

  private headsOf(missing: Missing): Missing {
    return missing.map(({ file, parts }) => {
      const { size, headBytes } = this.file(file);
      return { file, parts: parts.filter((number) => rangeOfPart(size, number).start < headBytes) };
    });
  }

  private bytesOf(missing: Missing): number {
    return missing.reduce((sum, { file, parts }) => sum + bytesOfParts(this.file(file).size, parts), 0);
  }

  private file(name: string): CheckpointFile {
    return this.folder.files.find((file) => file.name === name)!;
  }
}

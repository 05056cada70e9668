import { Outage } from '../../domain/support/errors.js';
import type { HubClient, HubResponse } from './hub-client.js';
import type { FileReader } from './source.js';

/** Reading past this many unwanted bytes costs more than a new request. */
const MAX_SKIP_BYTES = 16 * 2 ** 20;
/** Connections that may drop in a row without getting any further. */
const MAX_DROPS_WITHOUT_PROGRESS = 2;

interface Stream {
  body: HubResponse['body'];
  chunks: AsyncIterator<Buffer, void>;
  /** Received and not yet used. It starts at `position`. */
  held: Buffer;
  position: number;
  /** Where the answer stops, if it says. */
  end: number | undefined;
  /** False when the server ignored `Range`, so that a new request would start from the first byte. */
  ranged: boolean;
}

/** Reads a file through one long request, and asks for the rest if that drops. */
export class HubFile implements FileReader {
  size: number | undefined;
  private stream: Stream | undefined;
  private etag: string | undefined;
  private bounded = false;

  constructor(
    private readonly client: HubClient,
    private readonly path: string,
  ) {}

  /** False if there is no such file. */
  async connect(start: number, end?: number): Promise<boolean> {
    await this.close();
    this.bounded = end !== undefined;
    const range = start > 0 || end ? `bytes=${start}-${end ? end - 1 : ''}` : undefined;
    const response = await this.client.send('GET', this.path, range);
    const [, first, last, total] =
      /^bytes (?:(\d+)-(\d+)|\*)\/(\d+)?/.exec(response.header('content-range') ?? '') ?? [];
    if (response.status === 416) {
      this.size = Number(total ?? start);
      return true;
    }
    if (this.client.isAbsence(response)) return false;
    if (response.status >= 300) throw this.client.refusal(response);

    const { body } = response;
    const ranged = response.status === 206;
    const size = ranged ? total : response.header('content-length');
    this.size = size === undefined ? this.size : Number(size);
    this.stream = {
      body,
      chunks: body[Symbol.asyncIterator]() as Stream['chunks'],
      held: Buffer.alloc(0),
      position: ranged ? Number(first) : 0,
      end: ranged ? Number(last) + 1 : this.size,
      ranged,
    };
    const etag = response.header('x-linked-etag') ?? response.header('etag');
    const changed = etag && this.etag && etag !== this.etag;
    this.etag = etag;
    if (changed || (ranged && !(Number(first) <= start && start <= Number(last)))) {
      await this.close();
      throw new Outage(`The Hub answered with other bytes than were asked for, at ${this.path}.`);
    }
    return true;
  }

  async read(position: number, into: Uint8Array): Promise<number> {
    let filled = 0;
    let drops = 0;
    while (filled < into.length && position + filled < (this.size ?? Infinity)) {
      const wanted = position + filled;
      if (!this.reaches(wanted)) {
        if (await this.connect(wanted, this.bounded ? position + into.length : undefined)) {
          if (!this.stream) break;
        } else throw new Outage(`The Hub no longer has ${this.path}.`);
      }
      const stream = this.stream!;
      if (stream.held.length === 0) {
        try {
          await this.receive(stream);
        } catch (error) {
          await this.close();
          const fault = this.client.networkFault(error);
          if (++drops > MAX_DROPS_WITHOUT_PROGRESS) throw fault;
          continue;
        }
      }
      const skipped = Math.min(wanted - stream.position, stream.held.length);
      const copied = stream.held.copy(into, filled, skipped);
      stream.held = stream.held.subarray(skipped + copied);
      stream.position += skipped + copied;
      filled += copied;
      if (copied > 0) drops = 0;
    }
    return filled;
  }

  close(): Promise<void> {
    this.stream?.body.destroy();
    this.stream = undefined;
    return Promise.resolve();
  }

  private reaches(position: number): boolean {
    const { stream } = this;
    if (!stream || position < stream.position || position >= (stream.end ?? Infinity)) return false;
    return !stream.ranged || position - stream.position <= MAX_SKIP_BYTES;
  }

  private async receive(stream: Stream): Promise<void> {
    const next = await stream.chunks.next();
    if (!next.done) stream.held = next.value;
    else if (stream.end === undefined) this.size = stream.position;
    else throw new Error('its answer ended early');
  }
}

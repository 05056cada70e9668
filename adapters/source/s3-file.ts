import type { Readable } from 'node:stream';
import type { FileReader } from './source.js';

/** The answer to a ranged request. It has no body past the object's end. */
export interface Opened {
  size: number;
  start: number;
  end: number;
  body: Readable | undefined;
}

interface Origin {
  request(start: number, end?: number): Promise<Opened>;
  faultOf(error: unknown): Error;
}

/** Reading past this many unwanted bytes costs more than a new request. */
const MAX_SKIP_BYTES = 4 * 2 ** 20;
/** Connections that may drop in a row without getting any further. */
const MAX_DROPS_WITHOUT_PROGRESS = 2;

/** Reads an object through one long request, and asks for the rest if that drops. */
export class S3File implements FileReader {
  readonly size: number;
  private body: Readable | undefined;
  private chunks: AsyncIterator<Buffer, void> | undefined;
  /** Received and not yet used. It starts at `position`. */
  private held: Buffer = Buffer.alloc(0);
  private position = 0;
  private end = 0;

  constructor(
    first: Opened,
    /** Whether to ask for no more than each read needs. */
    private readonly bounded: boolean,
    private readonly origin: Origin,
  ) {
    this.size = first.size;
    this.take(first);
  }

  async read(position: number, into: Uint8Array): Promise<number> {
    const length = Math.max(0, Math.min(into.length, this.size - position));
    for (let filled = 0, drops = 0; filled < length;) {
      const wanted = position + filled;
      if (!this.reaches(wanted)) {
        await this.close();
        this.take(await this.origin.request(wanted, this.bounded ? position + length : undefined));
      }
      try {
        filled += await this.receive(wanted, into.subarray(filled, length));
        drops = 0;
      } catch (error) {
        await this.close();
        const fault = this.origin.faultOf(error);
        if (++drops > MAX_DROPS_WITHOUT_PROGRESS) throw fault;
      }
    }
    return length;
  }

  close(): Promise<void> {
    this.body?.destroy();
    this.body = this.chunks = undefined;
    return Promise.resolve();
  }

  private take({ body, start, end }: Opened): void {
    this.body = body;
    this.chunks = body?.[Symbol.asyncIterator]() as typeof this.chunks;
    this.held = Buffer.alloc(0);
    this.position = start;
    this.end = end;
  }

  private reaches(wanted: number): boolean {
    return !!this.body && wanted >= this.position && wanted < this.end && wanted - this.position <= MAX_SKIP_BYTES;
  }

  /** Copies at least one byte, and returns how many. */
  private async receive(wanted: number, into: Uint8Array): Promise<number> {
    if (wanted < this.position) throw new Error('it answered with other bytes than were asked for');
    while (this.position + this.held.length <= wanted) {
      const next = await this.chunks?.next();
      if (!next || next.done) throw new Error('its answer ended early');
      this.position += this.held.length;
      this.held = next.value;
    }
    return this.held.copy(into, 0, wanted - this.position);
  }
}

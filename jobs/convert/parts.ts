import type { Store, Upload } from '../../adapters/store/store.js';
import { partRangeOf, type ArtifactPart } from '../../domain/artifact/manifest.js';
import { Buffers, Tasks } from './tasks.js';

const UPLOADS_AT_ONCE = 4;
/** More are made only when no upload is left that could free one. */
const BUFFERS = UPLOADS_AT_ONCE + 1;

/** A file that takes each of its bytes once, in roughly ascending order. */
export interface Output {
  /** False for a stretch that an earlier attempt has finished. */
  needs(position: number, length: number): boolean;
  /** `bytes` may be reused once this resolves. */
  write(position: number, bytes: Uint8Array): Promise<void>;
}

/** V8 copies shared memory a word at a time, or even a byte at a time. `fill` is a plain memcpy. */
function copyInto(target: Buffer, at: number, bytes: Uint8Array): void {
  target.fill(bytes, at, at + bytes.length);
}

/** Gathers writes into parts, and sends each to the store as soon as it is full. */
export class PartWriter implements Output {
  private readonly finished: Map<number, ArtifactPart>;
  private readonly filling = new Map<number, { buffer: Buffer; filled: number }>();
  private readonly uploads = new Tasks(UPLOADS_AT_ONCE);
  private readonly buffers: Buffers;

  constructor(
    private readonly store: Store,
    private readonly upload: Upload,
    finished: ArtifactPart[],
    private readonly onStored: (part: ArtifactPart) => void,
  ) {
    this.finished = new Map(finished.map((part) => [part.number, part]));
    this.buffers = new Buffers(upload.partSize);
  }

  needs(position: number, length: number): boolean {
    return this.missingParts(position, length).length > 0;
  }

  async write(position: number, bytes: Uint8Array): Promise<void> {
    for (const number of this.missingParts(position, bytes.length)) {
      const { start, size } = partRangeOf(this.upload, number);
      const piece = bytes.subarray(Math.max(0, start - position), start + size - position);
      while (!this.filling.has(number) && this.isShortOfBuffers()) if (!(await this.uploads.next())) break;
      const part = this.filling.get(number) ?? { buffer: this.buffers.take(), filled: 0 };
      this.filling.set(number, part);
      copyInto(part.buffer, Math.max(0, position - start), piece);
      part.filled += piece.length;
      if (part.filled < size) continue;

      this.filling.delete(number);
      await this.uploads.start(async () => {
        const stored = await this.store.putPart(this.upload, number, part.buffer.subarray(0, size));
        this.buffers.giveBack(part.buffer);
        this.finished.set(number, stored);
        this.onStored(stored);
      });
    }
  }

  /** Waits for the parts on their way, and returns all in order. */
  async finish(): Promise<ArtifactPart[]> {
    await this.uploads.finish();
    return [...this.finished.values()].sort((a, b) => a.number - b.number);
  }

  settle(): Promise<void> {
    return this.uploads.settle();
  }

  /** Stacks of experts keep many parts open, which must not leave the uploads without buffers. */
  private isShortOfBuffers(): boolean {
    return this.buffers.lent >= BUFFERS + Math.max(0, this.filling.size - 2);
  }

  private missingParts(position: number, length: number): number[] {
    const first = Math.floor(position / this.upload.partSize) + 1;
    const last = Math.ceil((position + length) / this.upload.partSize);
    return Array.from({ length: last - first + 1 }, (_, i) => first + i).filter((n) => !this.finished.has(n));
  }
}

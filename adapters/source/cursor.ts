import type { FileReader, Source } from './source.js';
import { cutOff } from '../../domain/checkpoint/safetensors.js';

/** Reads through a source's files, keeping one open. A file that is never read is never asked for. */
export class Cursor {
  private current: { file: string; reader: FileReader | undefined } | undefined;

  constructor(private readonly source: Source) {}

  async fill(into: Uint8Array, file: string, position: number): Promise<void> {
    if (this.current?.file !== file) {
      await this.close();
      this.current = { file, reader: await this.source.open(file, { start: position }) };
    }
    if ((await this.current.reader?.read(position, into)) !== into.length) throw cutOff(file);
  }

  async close(): Promise<void> {
    await this.current?.reader?.close();
    this.current = undefined;
  }
}

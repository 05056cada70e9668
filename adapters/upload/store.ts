import type { Readable } from 'node:stream';

/** A stretch of a stored file. It may begin earlier than was asked for. */
export interface Stretch {
  start: number;
  body: Readable | undefined;
}

/** Keeps small files in folders under the store's `uploads/`. Slipway chooses every name, and a client none. */
export interface UploadStore {
  list(folder: string): Promise<string[]>;
  /** Whole and durably, or not at all. */
  put(folder: string, file: string, bytes: Uint8Array): Promise<void>;
  /** Undefined if there is no such file. The caller reads the body to its end, or destroys it. */
  open(folder: string, file: string, start?: number, end?: number): Promise<Stretch | undefined>;
  remove(folder: string): Promise<void>;
  /** Where a disk limits it. */
  freeBytes?(): Promise<number>;
  close?(): void;
}

export const UPLOADS_FOLDER = 'uploads';

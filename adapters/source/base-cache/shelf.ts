export type Release = () => Promise<void> | void;

/** Where the cache keeps its files. A key is `ENTRY/NAME`, and a reader may find a file half written. */
export interface Shelf {
  /** The most that the entries may take, if `spare` bytes are to stay free for other work. */
  room(spare: number): Promise<number>;
  entries(): Promise<string[]>;
  remove(entry: string): Promise<void>;
  has(key: string): Promise<boolean>;
  /** Returns how many bytes it read, which is 0 if there is no such file. */
  read(key: string, into: Buffer): Promise<number>;
  write(key: string, bytes: Buffer): Promise<void>;
  /** Tells other processes that this one is about to write `key`. Undefined if one of them has said so. */
  claim(key: string): Promise<Release | undefined>;
}

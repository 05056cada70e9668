import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import type { FloatType } from '../../domain/checkpoint/safetensors.js';

export interface SourceOptions {
  /** The Hub's address, with no slash at the end. */
  endpoint: string;
  token?: string;
  proxy?: { http: string; https: string; except: string };
  /** Has the AWS and proxy variables, for a source in a bucket. */
  env?: NodeJS.ProcessEnv;
  /** The URI of the store, for a source that was uploaded. */
  store?: string;
  /** Where to remember the hashes of files on disk. Without it they are hashed each time. */
  cacheDir?: string;
  /** If given, a file on disk is read only if it is under one of these once its links are followed. */
  allowed?: readonly string[] | null;
  /** How long a request may stay silent. */
  stallSeconds?: number;
  signal?: AbortSignal;
}

/** A file or a folder in a listing. */
export interface Entry {
  name: string;
  /** When a file was last written, in milliseconds since 1970. A folder has none. */
  changedAt?: number;
  /** Of an object in a bucket. */
  etag?: string;
}

/** One open file. Reading forwards is cheap. */
export interface FileReader {
  /** Undefined where a server does not tell it. */
  readonly size: number | undefined;
  /** Fills `into`, short only at the file's end, and returns how many bytes it read. One read at a time. */
  read(position: number, into: Uint8Array): Promise<number>;
  close(): Promise<void>;
}

/** The files of one checkpoint, wherever they are. */
export interface Source {
  /** The repo or path, for messages. */
  readonly label: string;
  /** The file's name, when the source is one GGUF file. */
  readonly gguf?: string;
  /** Set when the weights are computed from an adapter and its base, and so are in no file that could be linked to. */
  readonly merged?: {
    baseType: FloatType;
    /** For the log. */
    notes: string[];
    /** The size of the real files behind those whose sizes are given. */
    realBytesOf(sizes: Map<string, number>): number;
  };
  /** Undefined if there is no such file. `expect` is the stretch that will probably be read. */
  open(file: string, expect?: { start: number; end?: number }): Promise<FileReader | undefined>;
  /** The files and subfolders in the top folder or in `folder`, named from the top. Undefined where there is no listing. */
  list(folder?: string): Promise<string[] | undefined>;
  /** Identifies the content of these files, which have all been opened before. */
  pin(files: string[]): Promise<PinnedSource>;
  close(): Promise<void>;
}

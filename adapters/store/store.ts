import type { ArtifactManifest, ModelFile, ArtifactPart, PartLayout } from '../../domain/artifact/manifest.js';

/** An artifact's model file on its way into a store. */
export interface Upload extends PartLayout {
  artifact: string;
  file: ModelFile;
  /** The store's own name for it, where it has one. */
  id?: string;
}

/** Keeps artifacts, each a model file and a manifest. Every call may be repeated, also by two processes at once. */
export interface Store {
  /** Of the folder that holds the artifact's model file and `manifest.json`. */
  uri(artifact: string): string;
  /** Undefined until the artifact is complete. */
  manifest(artifact: string): Promise<ArtifactManifest | undefined>;
  /** The names of all artifacts, finished or partial. */
  list(): Promise<string[]>;
  /**
   * Deletes the manifest, then the file and any partial upload. It asks `isWanted` once it has settled what to delete,
   * so that a caller who is frozen from then on spares what is made under that name later.
   */
  remove(artifact: string, isWanted?: () => Promise<boolean>): Promise<void>;
  /** For a store whose files engines read in place: a mark of the last write to a model file since it was completed. */
  laterWrite?(artifact: string): Promise<string | undefined>;
  /** Writes a small file, whole or not at all, beside a model that is complete or being uploaded. */
  putFile(artifact: string, name: string, bytes: Uint8Array): Promise<void>;
  /** Reads a small file. Undefined if there is none. */
  getFile(artifact: string, name: string): Promise<Buffer | undefined>;
  /** Reads a stretch of the model, short where the file ends or is missing. A store on this machine's disk has none. */
  readModel?(manifest: ArtifactManifest, start: number, size: number, signal?: AbortSignal): Promise<Buffer>;
  /** Refuses a store that cannot be read, written and cleaned up, before anything is owed to it. It first tells `willWrite` the name that it tries. */
  check?(willWrite?: (artifact: string) => Promise<void>): Promise<void>;

  /** Opens the artifact's upload, or finds the one that is open. */
  begin(artifact: string, layout: PartLayout, file: ModelFile): Promise<Upload>;
  /** Takes parts in any order, several at once. Fails once the upload is aborted or removed. */
  putPart(upload: Upload, number: number, data: Uint8Array): Promise<ArtifactPart>;
  /** The parts that need not be sent again, in order. */
  listParts(upload: Upload): Promise<ArtifactPart[]>;
  /** Makes the file durable, and then writes the manifest. */
  complete(upload: Upload, manifest: ArtifactManifest): Promise<void>;
  /** Drops the parts. A completed artifact stays. */
  abort(upload: Pick<Upload, 'artifact'>): Promise<void>;
}

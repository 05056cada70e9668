import { parseSourceRef, type SourceRef } from '../checkpoint/source.js';
import type { SubmissionRequest } from '../submission/request.js';

export type UploadRef = Extract<SourceRef, { type: 'upload' }>;

/** In the folder that is named after the upload's id. Jobs read it, since they have no records. */
export const FILE_LIST = 'files.json';

export interface UploadedFile {
  name: string;
  size: number;
  /** Of its size and its parts' hashes. */
  digest: string;
  /** Holds its parts, each named by its number. The name is random, so one that is being deleted never comes back. */
  folder: string;
}

export function uploadsIn({ model_repo, base_model }: SubmissionRequest): UploadRef[] {
  const sources = [model_repo, base_model].flatMap((text) => (text === undefined ? [] : [parseSourceRef(text)]));
  return sources.filter((source) => source.type === 'upload');
}

import { z } from 'zod';
import { line, longList } from '../parsing/fields.js';
import { PART_BYTES } from './parts.js';

const MAX_FILES = 1000;
/** With the files' own entries, their hashes stay within what a JSON body may hold. */
const MAX_PARTS = 100_000;
export const MAX_UPLOAD_BYTES = MAX_PARTS * PART_BYTES;

const uploadFile = z
  .strictObject({
    name: z.string().min(1).max(1024).describe('Its name within the checkpoint'),
    size: z.int().min(0),
    parts: longList(z.array(z.string().regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 in hex')).max(MAX_PARTS)).describe(
      'The SHA-256 of each 8 MiB of the file',
    ),
  })
  .refine(({ size, parts }) => parts.length === Math.ceil(size / PART_BYTES), {
    path: ['parts'],
    error: 'must have one hash for each 8 MiB of the file',
  });

export const uploadRequest = z.strictObject({
  name: line(255)
    .refine((name) => !/\/|^\.\.?$/.test(name), 'must be a name, and not a path')
    .describe("The folder's name, or that of the .gguf file"),
  files: longList(z.array(uploadFile).min(1).max(MAX_FILES)).refine(
    (files) => new Set(files.map(({ name }) => name)).size === files.length,
    'must each have a name of their own',
  ),
});
export type UploadRequest = z.output<typeof uploadRequest>;

export const uploadRecord = z.object({
  upload_id: z.string(),
  name: z.string(),
  source: z.string().describe('What to give as `model_repo` or `base_model`'),
  developer_uid: z.string(),
  bytes: z.int(),
  complete: z.boolean(),
  used_by: z.array(z.string()).describe('The open submissions that name it'),
  expires_at: z.iso.datetime().nullable().describe('When it will be removed. Null while it is used'),
});
export type UploadRecord = z.output<typeof uploadRecord>;

export const openUpload = uploadRecord.pick({ upload_id: true, source: true, complete: true }).extend({
  is_new: z.boolean().describe('Whether this request made it'),
  missing: z.array(z.object({ file: z.string(), parts: z.array(z.int()) })).describe('The parts to send, from 1'),
});
export type OpenUpload = z.output<typeof openUpload>;

export const uploadList = z.object({
  quota_bytes: z.int(),
  used_bytes: z.int().describe("Of the caller's quota. A file that several uploads share counts once"),
  uploads: z.array(uploadRecord).describe("The caller's, or everyone's for an admin"),
});
export type UploadList = z.output<typeof uploadList>;

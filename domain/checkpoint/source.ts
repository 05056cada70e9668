import { z } from 'zod';
import { Refusal } from '../support/errors.js';
import { folderOf, isS3Uri, parseS3Uri, s3UriOf } from '../artifact/s3-uri.js';
import { runNameOf } from './training-run.js';

/** Where a checkpoint is, as the user named it. A `disk` path is absolute. It, like a prefix, is a folder or a `.gguf` file. */
export const sourceRef = z.discriminatedUnion('type', [
  z.object({ type: z.literal('hub'), repo: z.string(), revision: z.string().optional() }),
  z.object({ type: z.literal('disk'), path: z.string() }),
  z.object({ type: z.literal('s3'), bucket: z.string(), prefix: z.string() }),
  z.object({ type: z.literal('upload'), id: z.string(), name: z.string() }),
]);
export type SourceRef = z.output<typeof sourceRef>;

export const UPLOAD_SCHEME = 'upload://';
const UPLOAD = /^upload:\/\/([0-9a-f]{32})\/([^/]+)$/;
/** How llama.cpp names the pieces of a split GGUF. */
export const PIECE_SUFFIX = /-(\d{5})-of-(\d{5})(?=\.gguf$)/i;
const HUB_URL = /^(?:https?:\/\/)?(?:www\.)?(?:huggingface\.co|hf\.co)\/([^?#]*)/i;
const REPO_PART = /^\w(?:[\w.-]{0,94}\w)?$/;
const FORMS = 'Give owner/name[@revision], a Hub URL, s3://bucket/prefix, or the path of a folder or .gguf file.';

/** Reads `owner/name[@revision]`, a Hub URL, `s3://bucket/prefix`, `upload://id/name` or an absolute path. */
export function parseSourceRef(text: string): SourceRef {
  const model = text.trim();
  if (model.startsWith('/')) return { type: 'disk', path: model.replace(/(?<=[^/])\/+$/, '') };
  if (/^(\.{1,2}|~)(\/|$)/.test(model)) throw new Refusal(`${model} is a relative path. Give the absolute one.`);
  if (isS3Uri(model)) return { type: 's3', ...parseS3Uri(model) };
  const [, id, name] = UPLOAD.exec(model) ?? [];
  if (id && name) return { type: 'upload', id, name };

  const urlPath = HUB_URL.exec(model)?.[1];
  if (urlPath !== undefined) return fromHubUrl(urlPath, model);
  if (model.includes('://')) throw new Refusal(`${model} is not a source that Slipway reads. ${FORMS}`);

  const at = model.indexOf('@');
  return at < 0 ? hubRef(model) : hubRef(model.slice(0, at), model.slice(at + 1));
}

/** A source that has a path, and so may be a trainer's output folder. */
export type FolderRef = Exclude<SourceRef, { type: 'hub' | 'upload' }>;

export function pathOf(folder: FolderRef): string {
  return folder.type === 'disk' ? folder.path : folder.prefix;
}

export function subfolderOf(folder: FolderRef, name: string): FolderRef {
  if (folder.type === 'disk') return { ...folder, path: `${folder.path.replace(/\/$/, '')}/${name}` };
  return { ...folder, prefix: folderOf(folder.prefix) + name };
}

/** The name that ids are made from, which a run's checkpoints share. `chosen` renames a source on disk or in a bucket. */
export function repoNameOf(source: SourceRef, chosen?: string): string {
  if (source.type === 'hub') return source.repo;
  const owner = source.type === 's3' ? source.bucket : 'local';
  const name =
    chosen ??
    (runNameOf(source.type === 'upload' ? source.name : pathOf(source))
      .replace(PIECE_SUFFIX, '')
      .replace(/\.gguf$/i, '') ||
      owner);
  return name.includes('/') ? name : `${owner}/${name}`;
}

/** The repo, path or `s3://` address, without a revision. */
export function labelOf(source: SourceRef): string {
  if (source.type === 's3') return s3UriOf(source);
  if (source.type === 'upload') return `${UPLOAD_SCHEME}${source.id}/${source.name}`;
  return source.type === 'hub' ? source.repo : source.path;
}

function fromHubUrl(path: string, url: string): SourceRef {
  const [owner = '', name, view, revision] = path.split('/').filter(Boolean);
  if (owner === 'datasets' || owner === 'spaces') throw new Refusal(`${url} is not a model's page. ${FORMS}`);
  const repo = name === undefined ? owner : `${owner}/${name}`;
  const pinned = revision !== undefined && ['tree', 'blob', 'resolve', 'commit'].includes(view ?? '');
  return hubRef(repo, pinned ? revision.replace(/%2F/gi, '/') : undefined);
}

function hubRef(repo: string, revision?: string): SourceRef {
  const parts = repo.split('/');
  if (parts.length > 2 || !parts.every((part) => REPO_PART.test(part)) || /--|\.\.|\.git$/.test(repo)) {
    throw new Refusal(`${JSON.stringify(repo)} is not the name of a Hub repo. ${FORMS}`);
  }
  if (revision === undefined) return { type: 'hub', repo };
  if (!/^\w[\w./+-]*$/.test(revision) || revision.includes('..')) {
    throw new Refusal(`${JSON.stringify(revision)} is not a revision. Give a branch, a tag or a commit after the @.`);
  }
  return { type: 'hub', repo, revision };
}

import { randomBytes } from 'node:crypto';
import { sql, type Kysely } from 'kysely';
import { isOpen, type Status } from '../../../domain/submission/status.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { UploadRequest } from '../../../domain/upload/api.js';
import type { UploadedFile, UploadRef } from '../../../domain/upload/stored.js';
import { digestOf } from '../../source/reading.js';
import type { Tables } from '../database/tables.js';
import type { UploadRow } from './tables.js';

export interface StoredUpload extends UploadRow {
  /** The open submissions that name it. */
  users: { id: string; status: Status }[];
  /** When it was last sent, or its last submission ended. */
  idle_since: string;
}

export interface Begun {
  id: string;
  is_new: boolean;
  files: UploadedFile[];
}

/** Tiny uploads would otherwise cost rows and folders without end. A full batch, each with a base, fits. */
const MAX_UPLOADS = 2000;
const HASH_DIGITS = 64;

/** What each developer has sent or is sending. The store alone knows which parts have arrived. */
export class Uploads {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Finds the developer's upload with this content, or reserves room for it within `quota`. */
  begin(
    developer_uid: string,
    { name, files: given }: UploadRequest,
    quota: number,
  ): Promise<Begun | { used: number; needed: number }> {
    const declared = given
      .map(({ name, size, parts }) => ({ name, size, hashes: parts.join(''), digest: digestOf([size, parts]) }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const digest = digestOf([name, declared.map((file) => [file.name, file.digest])]);

    return this.db.transaction().execute(async (trx) => {
      const used_at = new Date().toISOString();
      const ownFiles = trx.selectFrom('upload_files').where('developer_uid', '=', developer_uid);
      const known = await ownFiles
        .select(['digest', 'folder'])
        .where(
          'digest',
          'in',
          declared.map((file) => file.digest),
        )
        .execute();
      const folders = new Map(known.map((file) => [file.digest, file.folder]));
      const fresh: Tables['upload_files'][] = [];
      const files = declared.map(({ name, size, digest, hashes }) => {
        if (!folders.has(digest)) {
          const folder = randomName();
          folders.set(digest, folder);
          fresh.push({ folder, developer_uid, digest, size, hashes });
        }
        return { name, size, digest, folder: folders.get(digest)! };
      });

      const again = trx
        .updateTable('uploads')
        .set({ used_at })
        .where((row) => row.and({ developer_uid, digest }));
      const earlier = await again.returning('id').executeTakeFirst();
      if (earlier) return { id: earlier.id, is_new: false, files };

      const used = await usedBy(trx, developer_uid);
      const needed = sizeOf(fresh);
      if (needed > 0 && used + needed > quota) return { used, needed };
      await refuseTooMany(trx, developer_uid);

      const id = randomName();
      const upload = { id, developer_uid, name, digest, bytes: sizeOf(files), complete: 0, used_at };
      await trx.insertInto('uploads').values(upload).execute();
      if (fresh.length > 0) await trx.insertInto('upload_files').values(fresh).execute();
      const names = files.map(({ name, folder }) => ({ upload_id: id, name, folder }));
      await trx.insertInto('upload_names').values(names).execute();
      return { id, is_new: true, files };
    });
  }

  /** Where a part of the developer's upload goes, and the hash that it must have: empty past the file's end. */
  part(
    developer_uid: string,
    { id, file, number }: { id: string; file: string; number: number },
  ): Promise<{ folder: string; size: number; sha256: string; used_at: string } | undefined> {
    const from = sql.lit((number - 1) * HASH_DIGITS + 1);
    return this.db
      .selectFrom('uploads')
      .innerJoin('upload_names', 'upload_id', 'id')
      .innerJoin('upload_files', 'upload_files.folder', 'upload_names.folder')
      .select(['upload_files.folder', 'size', 'used_at'])
      .select(sql<string>`substr(hashes, ${from}, ${sql.lit(HASH_DIGITS)})`.as('sha256'))
      .where((row) => row.and({ id, 'uploads.developer_uid': developer_uid, 'upload_names.name': file }))
      .executeTakeFirst();
  }

  /** Notes that it is being sent, from which `uploads.keep` counts. */
  async touch(id: string, changes: Partial<Pick<UploadRow, 'complete'>> = {}): Promise<void> {
    const set = { ...changes, used_at: new Date().toISOString() };
    await this.db.transaction().execute((trx) => trx.updateTable('uploads').set(set).where('id', '=', id).execute());
  }

  async hasFile(folder: string): Promise<boolean> {
    const query = this.db.selectFrom('upload_files').select('folder').where('folder', '=', folder);
    return (await query.executeTakeFirst()) !== undefined;
  }

  /** Whether the upload is this developer's, or anyone's if none is given. One that is gone counts if they submitted it. */
  async isOwn({ id, name }: UploadRef, developer_uid?: string): Promise<boolean> {
    const upload = await this.db.selectFrom('uploads').selectAll().where('id', '=', id).executeTakeFirst();
    const isTheirs = (row: { developer_uid: string }): boolean =>
      developer_uid === undefined || row.developer_uid === developer_uid;
    if (upload) return upload.name === name && isTheirs(upload);
    const uses = this.db.selectFrom('upload_uses').innerJoin('submissions', 'id', 'submission_id');
    return (await uses.select('developer_uid').distinct().where('upload_id', '=', id).execute()).some(isTheirs);
  }

  usedBy(developer_uid: string): Promise<number> {
    return usedBy(this.db, developer_uid);
  }

  /** The last to be sent comes first. */
  list(filter: { id?: string; developer_uid?: string } = {}): Promise<StoredUpload[]> {
    return list(this.db, filter);
  }

  /** Puts its folders in the trash and returns them, if `mayGo` says so within the transaction. Shared files stay. */
  remove(id: string, mayGo: (upload: StoredUpload) => boolean): Promise<string[]> {
    return this.db.transaction().execute(async (trx) => {
      const [upload] = await list(trx, { id });
      if (!upload || !mayGo(upload)) return [];
      await trx.deleteFrom('uploads').where('id', '=', id).execute();
      const names = await trx.deleteFrom('upload_names').where('upload_id', '=', id).returning('folder').execute();
      const files = await trx
        .deleteFrom('upload_files')
        .where(
          'folder',
          'in',
          names.map(({ folder }) => folder),
        )
        .where((row) =>
          row.not(
            row.exists(row.selectFrom('upload_names').select('name').whereRef('folder', '=', 'upload_files.folder')),
          ),
        )
        .returning('folder')
        .execute();
      const folders = [id, ...files.map(({ folder }) => folder)];
      const since = new Date().toISOString();
      await trx
        .insertInto('upload_trash')
        .values(folders.map((folder) => ({ folder, since, swept: 0 })))
        .execute();
      return folders;
    });
  }
}

async function list(db: Kysely<Tables>, { id, developer_uid }: Partial<UploadRow>): Promise<StoredUpload[]> {
  let query = db
    .selectFrom('uploads')
    .leftJoin('upload_uses', 'upload_id', 'uploads.id')
    .leftJoin('submissions', 'submissions.id', 'submission_id')
    .selectAll('uploads')
    .select(['submission_id', 'status', 'status_changed_at']);
  if (id !== undefined) query = query.where('uploads.id', '=', id);
  if (developer_uid !== undefined) query = query.where('uploads.developer_uid', '=', developer_uid);

  const uploads = new Map<string, StoredUpload>();
  const rows = await query.orderBy('used_at', 'desc').orderBy('number').execute();
  for (const { submission_id, status, status_changed_at, ...row } of rows) {
    const upload = uploads.get(row.id) ?? { ...row, users: [], idle_since: row.used_at };
    uploads.set(row.id, upload);
    if (submission_id && status && isOpen(status)) upload.users.push({ id: submission_id, status });
    else if (status_changed_at && status_changed_at > upload.idle_since) upload.idle_since = status_changed_at;
  }
  return [...uploads.values()];
}

async function usedBy(db: Kysely<Tables>, developer_uid: string): Promise<number> {
  const files = db.selectFrom('upload_files').where('developer_uid', '=', developer_uid);
  return Number((await files.select(({ fn }) => fn.sum('size').as('used')).executeTakeFirstOrThrow()).used);
}

async function refuseTooMany(trx: Kysely<Tables>, developer_uid: string): Promise<void> {
  const uploads = trx.selectFrom('uploads').where('developer_uid', '=', developer_uid);
  const { count } = await uploads.select(({ fn }) => fn.countAll().as('count')).executeTakeFirstOrThrow();
  if (Number(count) < MAX_UPLOADS) return;
  throw new Refusal(
    `${developer_uid} has ${MAX_UPLOADS} uploads, which is the limit. Remove some with \`slipway uploads remove\`.`,
  );
}

function sizeOf(files: { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

function randomName(): string {
  return randomBytes(16).toString('hex');
}

import type { Kysely } from 'kysely';
import { labelOf } from '../../../domain/checkpoint/source.js';
import type { Submission } from '../../../domain/submission/stored.js';
import { Refusal } from '../../../domain/support/errors.js';
import { uploadsIn } from '../../../domain/upload/stored.js';
import type { Tables } from '../database/tables.js';

/** Part of the transaction that makes a submission, so that no removal can come between the check and the use. */
export async function useUploads(
  trx: Kysely<Tables>,
  submission_id: string,
  { request, gate }: Pick<Submission, 'request' | 'gate'>,
): Promise<void> {
  for (const ref of uploadsIn(request)) {
    const upload = await trx.selectFrom('uploads').select('complete').where('id', '=', ref.id).executeTakeFirst();
    // A resubmission may do with the weights that are stored.
    if (upload ? !upload.complete : !gate.stored_by) {
      throw new Refusal(`${labelOf(ref)} ${upload ? 'is not complete' : 'has been removed'}. Submit the folder again.`);
    }
    await trx
      .insertInto('upload_uses')
      .values({ upload_id: ref.id, submission_id })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

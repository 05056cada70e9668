import { z } from 'zod';
import type { StoredUpload } from '../../adapters/records/upload/uploads.js';
import { uploaderOf } from '../../application/upload/access.js';
import { expiryOf, sweep } from '../../application/upload/removal.js';
import { labelOf } from '../../domain/checkpoint/source.js';
import { numeric } from '../../domain/parsing/fields.js';
import { openUpload, uploadList, uploadRecord, uploadRequest, type UploadRecord } from '../../domain/upload/api.js';
import { PART_BYTES } from '../../domain/upload/parts.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { PartReceiver } from './parts.js';
import { beginUpload } from './receiving.js';

const idParams = z.object({ id: z.string().describe("The upload's id") });

export function uploadRoutes(app: App, context: Context): void {
  const { records, settings } = context;
  const present = (upload: StoredUpload): UploadRecord => ({
    upload_id: upload.id,
    name: upload.name,
    source: labelOf({ type: 'upload', ...upload }),
    developer_uid: upload.developer_uid,
    bytes: upload.bytes,
    complete: upload.complete === 1,
    used_by: upload.users.map(({ id }) => id),
    expires_at: expiryOf(upload, settings.uploads.keep)?.toISOString() ?? null,
  });

  app.post(
    '/api/uploads',
    {
      bodyLimit: PART_BYTES,
      schema: {
        summary: 'Declare a folder, and learn which parts to send. Repeat it to resume, and at the end to complete it',
        body: uploadRequest,
        response: { 200: openUpload, ...ERRORS },
      },
    },
    ({ body, caller }) => beginUpload(context, body, caller),
  );

  app.get(
    '/api/uploads',
    { schema: { summary: 'List uploads, and the quota', response: { 200: uploadList, ...ERRORS } } },
    async ({ caller }) => ({
      quota_bytes: Math.floor(settings.uploads.quota),
      used_bytes: await records.uploads.usedBy(caller.developer_uid),
      uploads: (await records.uploads.list({ developer_uid: uploaderOf(caller) })).map(present),
    }),
  );

  app.post(
    '/api/uploads/:id/remove',
    {
      schema: {
        summary: 'Remove an upload that no pending submission reads. Deployed models stay',
        params: idParams,
        response: { 200: uploadRecord, ...ERRORS },
      },
    },
    async ({ params: { id }, caller }) => {
      const [upload] = await records.uploads.list({ id, developer_uid: uploaderOf(caller) });
      if (!upload) {
        const message = `${caller.developer_uid} has no upload ${JSON.stringify(id)}. See \`slipway uploads list\`.`;
        throw new HttpError(404, 'not_found', message);
      }
      await sweep(context, await records.uploads.remove(id, refuseIfRead));
      return present(upload);
    },
  );

  const receiver = new PartReceiver(context);
  // In a scope of its own, where a body of any type is left unread.
  app.register((scope: App) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _body, done) => done(null));
    scope.put(
      '/api/uploads/:id/parts/:number',
      {
        schema: {
          summary: "Send one part of a file. The body is the part's bytes, which must have the declared SHA-256",
          params: idParams.extend({ number: numeric(z.int().min(1).max(1_000_000)).describe('From 1') }),
          querystring: z.strictObject({ file: z.string().describe("The file's name, as it was declared") }),
          response: { 200: z.object({}), ...ERRORS },
        },
      },
      async ({ raw, params, query, caller }) => {
        await receiver.receive(caller, { ...params, ...query }, raw);
        return {};
      },
    );
    return Promise.resolve();
  });
}

function refuseIfRead({ name, users }: StoredUpload): true {
  const reader = users.find(({ status }) => status === 'pending');
  if (!reader) return true;
  throw new HttpError(409, 'not_applicable', `${reader.id} is pending, and needs ${name}. Wait for it, or cancel it.`);
}

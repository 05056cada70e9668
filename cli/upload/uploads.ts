import type { UploadRecord } from '../../client/api.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { byteSize, oneLine, roughly, table } from '../support/view/text.js';

export const uploadsCommand: ParentDefinition = {
  name: 'uploads',
  summary: 'List and remove the folders that submit has sent to a server',
  examples: ['list'],
  subcommands: [
    { name: 'list', summary: 'List your uploads, and how much of your quota they take', examples: [''], handler: list },
    {
      name: 'remove',
      summary: 'Remove uploads. Models that were deployed from them stay',
      examples: ['9b1f0c52e7a84d3690c1d2e3f4a5b6c7'],
      flags: (command) => command.argument('<ids...>', "the uploads' ids"),
      handler: remove,
    },
  ],
};

async function list(context: Context): Promise<void> {
  const found = await (await context.connect()).listUploads();
  const rows = found.uploads.map((upload) =>
    [upload.upload_id, upload.name, upload.developer_uid, byteSize(upload.bytes), stateOf(upload)].map(oneLine),
  );
  const quota = `You have used ${byteSize(found.used_bytes)} of a quota of ${byteSize(found.quota_bytes)}.`;
  context.terminal.result(found, ({ bold }) =>
    rows.length > 0 ? `${table([['ID', 'NAME', 'DEVELOPER', 'SIZE', 'STATE'].map(bold), ...rows])}\n\n${quota}` : quota,
  );
}

function stateOf({ complete, used_by, expires_at }: UploadRecord): string {
  const [first, ...more] = used_by;
  if (expires_at === null) return `used by ${first}${more.length > 0 ? ` and ${more.length} more` : ''}`;
  return `${complete ? 'unused' : 'incomplete'}, kept for ${roughly((Date.parse(expires_at) - Date.now()) / 1000)}`;
}

async function remove(context: Context, ids: string[]): Promise<void> {
  const client = await context.connect();
  const removed: UploadRecord[] = [];
  for (const id of ids) {
    const upload = await client.removeUpload(id);
    removed.push(upload);
    context.terminal.print(`Removed ${oneLine(upload.source)}.`);
  }
  context.terminal.result(removed);
}

import { duration, section, size } from '../parsing/fields.js';

export const uploadSettings = section({
  quota: size.prefault('100GB').describe("How much each developer's uploads may take in the store."),
  keep: duration
    .prefault('1d')
    .describe('How long an upload stays after it was last sent, or after its last open submission has ended.'),
}).describe(
  'With `SLIPWAY_URL`, `submit` sends a folder to the store: see [Upload a model](../how-to/upload-a-model.md).',
);

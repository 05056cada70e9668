import { z } from 'zod';
import { aliasName } from '../inference/alias.js';
import { duration, onOrOff, section } from '../parsing/fields.js';

export const sleepSettings = section({
  when_short: onOrOff
    .default(true)
    .describe('Whether the least recently used model goes to sleep when another needs its room.'),
  spare: duration
    .prefault('1m')
    .describe(
      'A model that has had a request within this time gives way only to a request for a sleeping model, and not to a ' +
        'new submission or a measurement.',
    ),
  after: duration
    .optional()
    .describe(
      'A model goes to sleep after this long without a request. By default it stays awake while there is room.',
    ),
  aliases: z
    .array(aliasName)
    .default([])
    .describe('The aliases whose models may sleep. Those of any other stay awake.'),
}).describe('A deployed model can give up its engine until its next request: see [Sleeping](sleeping.md).');
export type SleepSettings = z.output<typeof sleepSettings>;
